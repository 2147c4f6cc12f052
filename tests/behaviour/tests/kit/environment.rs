//! The variables are read by a process of its own: this binary again, running one test.

use std::process::Command;

use resilient_tools::resilient;
use resilient_tools::testing::Contract;

use crate::assert_says;

#[test]
#[ignore = "the other tests run it, in the environment that they choose"]
fn child() {
    #[resilient(retry = "fixed(1ms)", attempts = 2, name = "mcp:search")]
    fn search() -> Result<u32, String> {
        Ok(resilient_tools::attempt::number().unwrap())
    }
    println!("{:?}", [search(), search()]);
    if let Some(path) = std::env::var_os("CONTRACT") {
        println!("{:?}", Contract::at(path).check(Ok::<_, String>([1])));
    }
}

/// What the child prints, and what it prints to standard error.
fn run(variables: &[(&str, &str)]) -> (String, String) {
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "environment::child", "--ignored", "--nocapture"])
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn faults_come_from_the_environment() {
    let failed = "Err(\"`mcp:search` failed with an injected `network`.\")";
    for (rules, results) in [
        ("", "[Ok(1), Ok(1)]".to_owned()),
        ("other: fail 9 auth", "[Ok(1), Ok(1)]".to_owned()),
        ("mcp:search: fail 3 network; *: delay 1ms;", format!("[{failed}, Ok(2)]")),
        ("*: fail 100% network seed 7", format!("[{failed}, {failed}]")),
    ] {
        let (printed, complaints) = run(&[("RESILIENT_FAULTS", rules)]);
        assert_says(printed, &results);
        assert_eq!(complaints, "");
    }
}

#[test]
fn a_malformed_variable_is_reported_and_refuses_every_call() {
    for (rules, words) in [
        ("search: fail 2 timeuot", "did you mean `timeout`?"),
        ("search: fail two timeout", "`two` is not a count"),
        ("search: fail 130% timeout", "from 0% to 100%"),
        ("search: delay soon", "`soon` is not a duration"),
        ("a: delay 1s; search=timeout", "in `search=timeout`, there is no tool"),
        ("search: break", "write `TOOL: fail 2 KIND`"),
    ] {
        let (printed, complaints) = run(&[("RESILIENT_FAULTS", rules)]);
        assert_eq!(printed.matches(words).count(), 2, "{printed}");
        assert_eq!(complaints.matches(words).count(), 1, "{complaints}");
        assert_says(complaints, "RESILIENT_FAULTS");
    }
}

#[test]
fn contracts_are_recorded_only_on_request() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/list.json");
    let check =
        |mode| run(&[("RESILIENT_CONTRACTS", mode), ("CONTRACT", path.to_str().unwrap())]).0;
    assert_says(check(""), "there is no such contract");
    assert_says(check("1"), "use `record`, or unset it");
    assert!(!path.exists());
    assert_says(check("record"), "Ok([1])");
    assert_says(check(""), "Ok([1])");
}
