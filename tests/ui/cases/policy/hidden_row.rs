use resilient_tools::policy;

policy! {
    Table {
        transient => retry,
        rate_limited => fixed(5s),
        _ => fail,
    }
}

fn main() {}
