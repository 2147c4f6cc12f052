use resilient_tools::{Action, Kind, LoadedPolicy, policies};

use crate::{Error, assert_says, policy, seconds};

fn mistake(text: &str) -> String {
    text.parse::<LoadedPolicy>().unwrap_err().to_string()
}

#[test]
fn an_arrow_in_a_comment_does_not_make_a_table() {
    let options = policy("// was: transient => retry\nretry = \"fixed(2s)\"");
    assert_eq!(options.decide(&Error::Own(Kind::Timeout)).wait_after(1), Some(seconds(2)));
}

#[test]
fn mistakes_are_those_of_the_form_that_was_meant() {
    for (text, words) in [
        ("transient -> retry, _ -> fail", "a row's arrow is `=>`"),
        ("auth => retry, _ => fail", "anyway"),
        ("timeout = 1s,\ntransiant => retry,\n_ => fail", "policy:2:1"),
        ("retyr = \"fixed(1s)\"", "did you mean `retry`?"),
        ("timeout = 9s, deadline = 1s", "is above `deadline`"),
        ("attempts = 3", "`attempts` has no effect"),
        ("retry_budget = \"20%\"", "`retry_budget` has no effect"),
        ("key = tenant", "unknown option `key`"),
        ("htpp", "did you mean `http`?"),
        ("", "the policy is empty"),
        ("// nothing yet", "the policy is empty"),
    ] {
        assert_says(mistake(text), words);
    }
}

#[test]
fn a_shipped_table_decides_as_its_compiled_self() {
    let (loaded, llm) = (policy("http"), policy(" Llm\n"));
    for error in Kind::ALL.iter().map(|kind| Error::Own(*kind)) {
        assert_eq!(loaded.decide(&error), policies::Http::decide(&error));
        assert_eq!(llm.decide(&error), policies::Llm::decide(&error));
    }
    assert_eq!(loaded.decide(&Error::Own(Kind::GoalHijacking)).action(), Action::Terminate);
}

#[test]
fn serde_keeps_the_text_and_reports_mistakes() {
    let json = r#"["Http","retry = \"fixed(1s)\"","_ => fail // quiet"]"#;
    let policies: Vec<LoadedPolicy> = serde_json::from_str(json).unwrap();
    assert_eq!(serde_json::to_string(&policies).unwrap(), json);
    assert_eq!(policies[1], policy("retry=fixed(1)"));
    let error = serde_json::from_str::<LoadedPolicy>(r#""breaker = 0/30s""#).unwrap_err();
    assert_says(error, "breaker = 0/30s");
}

#[test]
fn a_file_is_a_whole_table() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("team.policy");
    assert_says(LoadedPolicy::from_file(&path).unwrap_err(), "team.policy: cannot read");

    std::fs::write(&path, "\u{feff}timeout = 5s,\r\n_ => fail,\r\n").unwrap();
    assert_eq!(LoadedPolicy::from_file(&path).unwrap(), policy("timeout = 5s, _ => fail"));
    for half_written in ["", "timeout = 5s,\n"] {
        std::fs::write(&path, half_written).unwrap();
        assert_says(LoadedPolicy::from_file(&path).unwrap_err(), "team.policy:");
    }
}

#[test]
fn a_whole_attribute_or_the_name_of_a_file_is_told_for_what_it_is() {
    let refusal = |text: &str| text.parse::<LoadedPolicy>().unwrap_err();
    assert_says(refusal(r#"#[resilient(retry = "fixed(1s)")]"#), "between its parentheses");
    assert_says(refusal("policies/team.policy"), "`LoadedPolicy::from_file`");
    assert_eq!(policy("_ => fail # from team.policy"), policy("_ => fail"));
}
