//! What all commands share: help, exit codes, colour and the JSON format.

use std::process::Stdio;

use crate::{Desk, Output};

#[test]
fn every_help_has_examples() {
    for command in ["", "check", "explain", "simulate", "report", "mcp"] {
        let help = Desk::new().run(&[], &format!("{command} --help"));
        assert_eq!(help.code, 0);
        assert!(help.out.contains("Examples:") && help.out.contains("--json"), "{}", help.out);
    }
}

#[test]
fn wrong_arguments_exit_with_2() {
    Desk::new().run(&[], "check").assert_fails(2, "<FILE>");
    Desk::new().run(&[], "explian Http").assert_fails(2, "explain");
}

#[test]
fn a_pipe_gets_colour_only_on_request() {
    let desk = Desk::new().with("a.policy", "auth => retry");
    for arguments in ["check a.policy", "explain Http", "simulate Http"] {
        let plain = desk.run(&[], arguments);
        assert!(!(plain.out + &plain.err).contains('\x1b'));
        let forced = Output::of(desk.command(&[], arguments).env("CLICOLOR_FORCE", "1"));
        assert!((forced.out + &forced.err).contains("\x1b["));
    }
}

#[test]
fn a_reader_that_leaves_ends_the_command_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let desk = Desk::new();
    let output = Output::of(desk.command(&[], "explain Http").stdout(Stdio::from(writer)));
    assert_eq!((output.code, &*output.err), (141, ""));
}

#[test]
fn json_keeps_to_version_1() {
    let desk = Desk::new()
        .with("events.jsonl", include_str!("samples/events-v1.jsonl"))
        .with("a.policy", "timeout = 1s,\ntimeout = 2s,\n_ => fail");
    let samples = [
        ("check a.policy", include_str!("samples/check-v1.json")),
        ("explain Supervisor", include_str!("samples/explain-v1.json")),
        (
            "simulate Supervisor --for 10s --outage 2s..4s --fault network",
            include_str!("samples/simulate-v1.json"),
        ),
        ("report events.jsonl", include_str!("samples/report-v1.json")),
    ];
    for (arguments, sample) in samples {
        let sample: serde_json::Value = serde_json::from_str(sample).unwrap();
        assert_eq!(desk.run(&["--json"], arguments).json(), sample, "{arguments}");
    }
}
