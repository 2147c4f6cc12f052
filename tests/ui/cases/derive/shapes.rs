use std::time::Duration;

use resilient_tools::{Classify, Fault};

#[derive(Classify)]
#[kind(timeout)]
enum Mistakes {
    #[kind(transparent)]
    NothingToAsk,
    #[kind(transparent)]
    Ambiguous(Fault, Fault),
    TwoWaits(#[retry_after] Duration, #[retry_after] Duration),
    WithValue(#[retry_after = "5s"] Duration),
    #[retry_after]
    OnVariant(Duration),
    OnField(#[kind(network)] u8),
}

#[derive(Classify)]
#[classify(timeout)]
struct WrongAttribute;

#[derive(Classify)]
#[kind(timeout)]
union Overlap {
    code: u8,
}

fn main() {}
