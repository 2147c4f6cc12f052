//! `resilient check`.

use resilient_tools_policies::{Table, shipped};
use serde_json::json;

use crate::{Desk, Output};

const WRONG: &str = "transient => backof(1, 2),\nauth => retry,\n_ => fail,\n";

#[test]
fn the_shipped_policies_pass() {
    for (_, text) in shipped::ALL {
        let output = Desk::new().with("a.policy", text).run(&[], "check a.policy");
        assert_eq!((output.code, &*output.out, &*output.err), (0, "ok: a.policy\n", ""));
    }
}

#[test]
fn mistakes_are_the_compilers_own() {
    let output = Desk::new().with("a.policy", WRONG).run(&[], "check a.policy");
    for finding in Table::parse(WRONG).unwrap_err() {
        output.assert_fails(1, &finding.render("a.policy", WRONG, false));
    }
    output.assert_fails(1, "a.policy:1:14");
    output.assert_fails(1, "a.policy has 2 mistakes");
}

#[test]
fn every_file_is_checked_whatever_comes_before_it() {
    let desk = Desk::new().with("bad.policy", WRONG).with("good.policy", "_ => fail");
    let output = desk.run(&[], "check gone.policy bad.policy good.policy");
    output.assert_fails(2, "gone.policy: cannot read the policy file");
    output.assert_fails(2, "did you mean `backoff`?");
    assert_eq!(output.out, "ok: good.policy\n");

    let json = desk.run(&[], "check gone.policy bad.policy good.policy --json").json();
    assert_eq!([0, 1, 2].map(|i| &json["policies"][i]["ok"]), [false, false, true]);
    assert_eq!(json["policies"][1]["mistakes"][0]["start"], json!({ "line": 1, "column": 14 }));
}

#[test]
fn a_file_must_hold_a_whole_table() {
    for text in ["", "retry = \"fixed(1s)\"", "transient => retry,"] {
        assert_eq!(Desk::new().with("a.policy", text).run(&[], "check a.policy").code, 1, "{text}");
    }
}

#[test]
fn files_from_windows_pass_or_name_their_encoding() {
    let desk = Desk::new()
        .with("marked.policy", "\u{feff}transient => retry,\r\n_ => fail,\r\n")
        .with("wide.policy", b"\xff\xfe_\0");
    assert_eq!(desk.run(&[], "check marked.policy").code, 0);
    desk.run(&[], "check wide.policy").assert_fails(2, "save it with the encoding UTF-8");
}

#[test]
fn control_characters_in_a_file_do_not_reach_the_terminal() {
    let text = "\x1b]0;title\x07 => fail,\ntimeout = \"\x1b[2J\u{9b}2J\u{202e}\",\n_ => fail";
    let desk = Desk::new().with("a.policy", text);
    for arguments in ["check a.policy", "check a.policy --json"] {
        let output = Output::of(desk.command(&[], arguments).env("CLICOLOR_FORCE", "1"));
        assert_eq!(output.code, 1);
        let all = output.out + &output.err;
        for raw in ["\x1b]", "\x07", "\x1b[2J", "\u{9b}", "\u{202e}"] {
            assert!(!all.contains(raw), "{raw:?} in {all:?}");
        }
    }
}
