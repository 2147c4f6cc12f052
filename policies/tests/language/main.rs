//! The policy language: its parser, its checker and what a checked table tells.

mod facts;
mod files;
mod mistakes;
mod options;
mod properties;
mod random;
mod rows;
mod worst_case;

use std::time::Duration;

use resilient_tools_policies::Table;

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

#[track_caller]
fn table(text: &str) -> Table {
    Table::parse(text).unwrap_or_else(|findings| panic!("{text}\n{findings:#?}"))
}

/// Parses a table in which each `E::Busy` is a Rust pattern.
fn with_patterns(text: &str) -> Result<Table, Vec<resilient_tools_policies::Diagnostic>> {
    let spans: Vec<_> = text.match_indices("E::Busy").map(|(at, it)| at..at + it.len()).collect();
    Table::parse_with_patterns(text, &spans)
}
