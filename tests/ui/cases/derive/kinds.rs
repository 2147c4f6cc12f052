use resilient_tools::Classify;

#[derive(Classify)]
enum Mistakes {
    #[kind(rate_limitd)]
    Misspelt,
    #[kind(RateLimited)]
    RustSpelling,
    #[kind(banana)]
    NothingNear,
    #[kind(transient)]
    Group,
    #[kind("timeout")]
    Quoted,
    #[kind(timeout, network)]
    Two,
    #[kind]
    Empty,
    #[kind(timeout)]
    #[kind(network)]
    Twice,
    Missing,
}

#[derive(Classify)]
struct Bare;

// The stand-in keeps these from failing too.
fn main() {
    Mistakes::Missing.classify();
    Bare.classify();
}
