use resilient_tools::Classify;

#[derive(Classify)]
enum Mistakes {
    #[kind(rate_limited)]
    Seconds(#[retry_after] u64),
    #[kind(transparent)]
    Foreign(std::fmt::Error),
}

fn main() {}
