use resilient_tools::{Classify, policy};

#[derive(Classify)]
#[kind(auth)]
struct BadKey;

fn off_peak() -> bool {
    true
}

policy! { Quiet for BadKey { timeout if off_peak() => retry, _ => fail } }
policy! { Called for BadKey { network if network() => retry, _ => fail } }

fn main() {}
