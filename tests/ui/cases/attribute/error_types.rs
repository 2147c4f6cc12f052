// What a tool needs of its error type.

use resilient_tools::{Classify, Stop, resilient};

struct Unclassified;

impl From<Stop> for Unclassified {
    fn from(_: Stop) -> Self {
        Unclassified
    }
}

#[resilient(retry = "fixed(1s)")]
async fn no_classify() -> Result<(), Unclassified> {
    Ok(())
}

#[derive(Classify)]
#[kind(network)]
struct Offline;

#[resilient(retry = "fixed(1s)")]
async fn no_from_stop() -> Result<(), Offline> {
    Ok(())
}

fn main() {}
