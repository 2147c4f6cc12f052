use resilient_tools::policy;

policy! {
    Table {
        transient => backoff(10s, 100ms),
        _ => fail,
    }
}

fn main() {}
