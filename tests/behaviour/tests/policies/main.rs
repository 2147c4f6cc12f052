//! Tables compiled by `policy!`. The language has its tests in its own crate.

mod compiled;
mod in_a_call;
mod rebuilding;
mod shipped;

use std::time::Duration;

use resilient_tools::{Classify, Fault, Kind, Stop};
use resilient_tools_policies::Table;

/// An error of any kind.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Failure(Fault);

fn failure(kind: Kind) -> Failure {
    Failure(kind.into())
}

impl Classify for Failure {
    fn classify(&self) -> Fault {
        self.0
    }
}

impl From<Stop> for Failure {
    fn from(stop: Stop) -> Failure {
        Failure(stop.classify())
    }
}

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

#[track_caller]
fn table(text: &str) -> Table {
    Table::parse(text).unwrap_or_else(|findings| panic!("{text}\n{findings:#?}"))
}

/// Steps as policy text.
fn words(steps: &[resilient_tools::Step]) -> String {
    steps.iter().map(ToString::to_string).collect::<Vec<_>>().join(" then ")
}
