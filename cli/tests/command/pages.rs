//! Pages and pictures, and names that try to be more than text.

use serde_json::json;

use crate::report::line;
use crate::{Desk, Output};

const NAME: &str = "</title></svg><script>alert(1)</script>&\x1b[2J\u{9b}\n\u{202e}";

#[track_caller]
fn assert_inert(text: &str) {
    for raw in ["\x1b[2J", "\u{9b}", "\u{202e}"] {
        assert!(!text.contains(raw), "{raw:?} in {text:?}");
    }
}

#[test]
fn a_simulation_page_has_three_pictures_and_needs_no_other_file() {
    let desk = Desk::new();
    let scenario = "--outage 10s..60s --steps 5 --html page.html --svg out/pictures";
    assert_eq!(desk.run(&["simulate", "none", "Http"], scenario).code, 0);
    let page = desk.read("page.html");
    for name in ["timeline", "waits", "steps"] {
        assert!(page.contains(&desk.read(&format!("out/pictures/{name}.svg"))));
    }
    assert!(["src=", "href=", "url(", "<script"].iter().all(|outside| !page.contains(outside)));
}

#[test]
fn names_in_a_log_stay_text() {
    let fields =
        json!({ "run": NAME, "parent": NAME, "tool": NAME, "kind": "auth", "state": "open" });
    let damaged = json!({ "v": NAME }).to_string();
    let log = line("refused", fields.clone()) + &line("breaker", fields) + &damaged;
    let desk = Desk::new().with("log", log);

    let text = Output::of(desk.command(&[], "report log --html page").env("CLICOLOR_FORCE", "1"));
    assert!(text.out.contains(r"&\u{1b}[2J\u{9b}\n\u{202e}"), "{}", text.out);
    assert_inert(&(text.out + &text.err));
    let json = desk.run(&[], "report log --json");
    assert_inert(&json.out);
    assert_eq!([&json.json()["tools"][0]["tool"], &json.json()["runs"][0]["run"]], [NAME, NAME]);
    let page = desk.read("page");
    assert_inert(&page);
    assert!(!page.contains("<script") && page.contains("&lt;script&gt;alert(1)"));
}

#[test]
fn a_policys_text_stays_text_in_the_pictures() {
    let (desk, policy) = (Desk::new(), format!("/* {NAME} */ transient => retry, _ => fail"));
    let output = desk.run(&["simulate", &policy], "--error-rate 50% --html page --svg .");
    assert_inert(&output.out);
    for file in ["page", "timeline.svg", "waits.svg", "steps.svg"].map(|name| desk.read(name)) {
        assert_inert(&file);
        assert!(!file.contains("<script") && file.contains("&lt;script&gt;alert(1)"));
    }
}

#[test]
fn a_page_never_replaces_an_input() {
    let desk = Desk::new().with("log", "").with("a.policy", "_ => fail");
    desk.run(&[], "report log --html ./log").assert_fails(2, "would overwrite");
    desk.run(&[], "simulate a.policy --html a.policy").assert_fails(2, "would overwrite");
    desk.run(&[], "report log --html no/page.html").assert_fails(2, "there is no folder no");
    assert_eq!(desk.read("a.policy"), "_ => fail");
}
