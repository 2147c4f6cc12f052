//! Scores `Fault::from_http` on a file of labelled responses: `cargo run --example score -- FILE`.
//!
//! Each line is a JSON object with `status`, `headers`, `body`, and the expected `kind` and
//! `retry_after_ms`. Other fields are ignored. The exit code is 1 if either score is below 95%.

use std::collections::HashMap;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use resilient_tools::{Fault, Kind};

const BAR: f64 = 95.0;

#[derive(serde::Deserialize)]
struct Case {
    status: u16,
    #[serde(default)]
    headers: HashMap<String, String>,
    #[serde(default)]
    body: String,
    kind: String,
    retry_after_ms: Option<u64>,
}

fn main() -> Result<ExitCode> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [path] = &arguments[..] else { bail!("usage: cargo run --example score -- FILE") };
    let cases =
        std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    let passed = score(&cases, &mut io::stdout())?;
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Prints each miss and the totals, and tells whether both reach the bar.
fn score(cases: &str, out: &mut impl Write) -> Result<bool> {
    let (mut total, mut kinds, mut hints) = (0_u32, 0_u32, 0_u32);
    for (number, line) in (1..).zip(cases.lines()).filter(|(_, line)| !line.trim().is_empty()) {
        let case: Case = serde_json::from_str(line).with_context(|| format!("line {number}"))?;
        let kind = Kind::from_name(&case.kind)
            .with_context(|| format!("line {number}: `{}` is not a kind", case.kind))?;
        let hint = case.retry_after_ms.map(Duration::from_millis);
        let fault = Fault::from_http(case.status, &case.headers, &case.body);

        total += 1;
        if fault.kind() == kind {
            kinds += 1;
        } else {
            writeln!(out, "line {number}: expected {kind}, got {}", fault.kind())?;
        }
        if fault.retry_after() == hint {
            hints += 1;
        } else {
            writeln!(out, "line {number}: expected hint {hint:?}, got {:?}", fault.retry_after())?;
        }
    }
    ensure!(total > 0, "the file holds no cases");

    let mut passed = true;
    for (name, right) in [("kinds", kinds), ("hints", hints)] {
        let percent = 100.0 * f64::from(right) / f64::from(total);
        writeln!(out, "{name}: {right} of {total} right ({percent:.1}%)")?;
        passed &= percent >= BAR;
    }
    Ok(passed)
}

#[test]
fn misses_are_listed_and_counted() {
    let cases = r#"{"status":429,"headers":{"Retry-After":"2"},"kind":"rate_limited","retry_after_ms":2000}

{"status":404,"body":"","kind":"auth","retry_after_ms":null}"#;
    let mut out = Vec::new();
    assert!(!score(cases, &mut out).unwrap());
    assert_eq!(
        String::from_utf8(out).unwrap(),
        "line 3: expected auth, got not_found\nkinds: 1 of 2 right (50.0%)\nhints: 2 of 2 right (100.0%)\n"
    );
}

#[test]
fn a_bad_file_is_an_error_and_not_a_score() {
    let error = |cases| score(cases, &mut io::sink()).unwrap_err().to_string();
    assert_eq!(error(""), "the file holds no cases");
    assert_eq!(error("{"), "line 1");
    assert_eq!(error(r#"{"status":500,"kind":"oops"}"#), "line 1: `oops` is not a kind");
}
