// Only the compiler can tell these from an alias of `Result`.

use resilient_tools::resilient;

struct Hits;

#[resilient(retry = "fixed(1s)")]
async fn search() -> Hits {
    Hits
}

#[resilient(retry = "fixed(1s)")]
fn search_blocking() -> Hits {
    Hits
}

fn main() {}
