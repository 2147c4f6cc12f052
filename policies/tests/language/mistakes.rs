//! What the checker says about a wrong table.

use resilient_tools_policies::Table;

use crate::{table, with_patterns};

#[test]
fn one_mistake_gives_one_finding_at_its_own_tokens_with_a_fix() {
    #[rustfmt::skip]
    let cases = [
        ("timout => retry, _ => fail", "timout", "unknown kind `timout`", "`timeout`?"),
        ("timeout | netwrk => retry, _ => fail", "netwrk", "unknown kind", "`network`?"),
        ("zebra => retry, _ => fail", "zebra", "unknown kind", "`transient`"),
        ("timeout => retyr, _ => fail", "retyr", "unknown action", "`retry`?"),
        ("timeout => retry, _ => fial", "fial", "unknown action", "`fail`?"),
        ("deadlin = 5s, _ => fail", "deadlin", "unknown setting", "`deadline`?"),
        ("loop_guard = 3, _ => fail", "loop_guard", "not a setting of a table", "attribute"),
        ("timeout = 1s, timeout = 2s, _ => fail", "timeout", "given twice", "remove"),
        ("network = retry, _ => fail", "network", "starts a row", "`=>`"),
        ("timeout = retry, _ => fail", "timeout", "starts a row", "`=>`"),
        ("attempts => 3, _ => fail", "attempts", "is a setting", "`attempts = "),
        ("attempts: 3, _ => fail", ":", "expected `=`", "name = value"),
        ("timeout, network => retry, _ => fail", ",", "expected `=>`", "join kinds with `|`"),
        ("network: retry, _ => fail", ":", "expected `=>`", "kind => action"),
        ("transient => retry, timeout => fail, _ => fail", "timeout", "earlier row for `transient`", "above `transient`"),
        ("auth => skip, conflict | auth => fail, _ => fail", "auth", "earlier row for `auth`", "remove"),
        ("goal_hijacking => handoff, semantic_drift => handoff, security => terminate, _ => fail", "security", "rows for `goal_hijacking`, `semantic_drift`", "remove"),
        ("_ => fail, timeout => retry", "timeout", "earlier row for `_`", "above `_`"),
        ("_ => fail, _ => skip", "_", "can never match", "remove"),
        ("_ => fail, security => handoff", "security", "after the `_` row", "move this row up"),
        ("timeout => retry", "timeout => retry", "no `_` row", "`_ => fail`"),
        ("", "", "no `_` row", "`_ => fail`"),
        ("timeout => fail then retry, _ => fail", "retry", "`fail` is final", "before `fail`"),
        ("timeout => fallback then skip, _ => fail", "skip", "`fallback` is final", "remove"),
        ("auth => retry, _ => fail", "retry", "retrying `auth`", "`anyway`"),
        ("timeout | permanent => fixed(1s) 2 times, _ => fail", "fixed(1s) 2 times", "retrying `permanent`", "`anyway`"),
        ("_ => backoff(1, 2)", "backoff(1, 2)", "retrying `_`", "`anyway`"),
        ("auth => fail anyway, _ => fail", "anyway", "needs no `anyway`", "`retry`"),
        ("security => retry anyway, _ => fail", "retry anyway", "only hand off or terminate", "`handoff`"),
        ("auth | semantic_drift => fail, _ => fail", "fail", "`semantic_drift` may only", "`handoff`"),
        ("cancelled => retry, _ => fail", "cancelled", "no row can catch `cancelled`", "remove"),
        ("halted => fallback, _ => fail", "halted", "no row can catch `halted`", "remove"),
        ("circuit_open => fixed(1s), _ => fail", "fixed(1s)", "never retried", "`fallback`"),
        ("timeout => retry 0 times, _ => fail", "0 times", "never takes the step", "1 or more"),
        ("timeout => retry -1 times, _ => fail", "-1", "negative", "from 1"),
        ("timeout => retry 3, _ => fail", ",", "expected `times`", "3 times"),
        ("timeout => retry(3), _ => fail", "(", "takes no arguments", "retry 3 times"),
        ("timeout => switch_model 2 times, _ => fail", "2 times", "takes no count", "remove"),
        ("timeout => retry fail, _ => fail", "fail", "expected `then`", "joins steps"),
        ("timeout => retry\n  handoff\n_ => fail", "handoff", "is an action", "`then`"),
        ("timeout => retry, then fail, _ => fail", "then", "has ended", "comma"),
        ("timeout => retry then\n_ => fail", "_", "expected an action", "`retry`"),
        ("timeout => retry; _ => fail", ";", "found `;`", "comma"),
        ("deadline = 1s, timeout => fixed(1s), _ => fail", "fixed(1s)", "cannot fit", "shorten"),
        ("timeout = 2s, deadline = 1s, _ => fail", "timeout = 2s", "above `deadline`", "shorter"),
        ("E::Busy => retry, _ => fail", "E", "cannot match Rust patterns", "for MyError"),
        ("\u{1b}[1mauth => skip\n_ => fail", "\u{1b}", "control character", "colour codes"),
        ("_ => fail /* to do", "/*", "not closed", "`*/`"),
        ("timeout -> retry\n_ => fail", "->", "expected `=>`", "`=>`"),
        ("timeout => retry\n_ → fail", "→", "expected `=>`", "`=>`"),
        ("timeout = 1,5s\n_ => fail", "1,5", "decimal comma", "0.5"),
        ("timeout => fixed(0,5)\n_ => fail", "0,5", "decimal comma", "0.5"),
        ("timeout => backoff(0,5, 8,0)\n_ => fail", "0,5", "decimal comma", "0.5"),
        ("breaker = “3/30s”\n_ => fail", "“", "curly quote", "straight"),
        ("breaker = \"3/30s\n_ => fail", "\"", "not closed", "same line"),
    ];
    for (text, underlined, message, help) in cases {
        let findings = Table::parse(text).expect_err(text);
        let [finding] = &findings[..] else { panic!("{text}: {findings:#?}") };
        assert!(finding.message.contains(message), "{text}: {finding}");
        assert!(finding.help.as_ref().is_some_and(|it| it.contains(help)), "{text}: {finding}");
        assert_eq!(&text[finding.span.clone()], underlined, "{text}");
    }
}

#[test]
fn all_findings_come_at_once_in_order() {
    let text = "attempts = 0\ntimout => retry\nauth => retyr\nnetwork -> fail\nsecurity => skip";
    let findings = Table::parse(text).unwrap_err();
    let places: Vec<_> = findings.iter().map(|finding| &text[finding.span.clone()]).collect();
    assert_eq!(places, ["0", "timout", "retyr", "->", "security => skip", "skip"]);
}

#[test]
fn a_finding_shows_its_file_line_and_column() {
    let text = "# 規則\r\ntransient => retry,\r\n  timeout => fail,\r\n_ => fail";
    let findings = Table::parse(text).unwrap_err();
    assert_eq!(
        findings[0].render("team.policy", text, false),
        "\
error: `timeout` can never match: the earlier row for `transient` hides it
 --> team.policy:3:3
  |
2 | transient => retry,
  | --------- matched here first
3 |   timeout => fail,
  |   ^^^^^^^
  |
  = help: the first matching row wins, so move this one above `transient`"
    );
    assert!(findings[0].render("team.policy", text, true).contains('\u{1b}'));
}

#[test]
fn rows_that_only_look_wrong_are_accepted() {
    for text in [
        "timeout => fail, transient => retry, _ => fail",
        "transient | circuit_open => retry then fallback, _ => fail",
        "unknown => retry, _ => fail",
        "timeout => retry anyway, _ => retry 1 time anyway",
        "loop_detected => replan then replan then handoff, _ => switch_model",
        "timeout = 5 timeout => retry _ => fail",
        "security | _ => terminate",
    ] {
        assert_eq!(table(&table(text).to_string()), table(text));
    }
}

#[test]
fn a_hidden_row_points_at_the_first_row_that_hides_it() {
    for (text, place, message) in [
        (
            "transient => retry, timeout => fail, _ => fail",
            "transient",
            "`timeout` can never match: the earlier row for `transient` hides it",
        ),
        (
            "semantic_drift => handoff, goal_hijacking => handoff, security => handoff, _ => fail",
            "semantic_drift",
            "`security` can never match: the earlier rows for `semantic_drift`, `goal_hijacking` hide it",
        ),
        (
            "_ => fail, transient => retry",
            "_",
            "`transient` can never match: the earlier row for `_` hides it",
        ),
        (
            "_ => fail, E::Busy => retry",
            "_",
            "`E::Busy` can never match: the earlier row for `_` hides it",
        ),
        ("auth => skip, _ => fail, security => handoff", "_", "`security` comes after the `_` row"),
    ] {
        let findings = with_patterns(text).unwrap_err();
        let [finding] = &findings[..] else { panic!("{text}: {findings:#?}") };
        assert_eq!(finding.message, message);
        assert_eq!(finding.related.clone().map(|(span, _)| &text[span]), Some(place), "{text}");
    }
}

#[test]
fn no_suggestion_names_a_kind_that_no_row_can_catch() {
    let findings = Table::parse("canceled => skip, _ => fail").unwrap_err();
    assert!(!findings[0].to_string().contains("`cancelled`"), "{}", findings[0]);
}
