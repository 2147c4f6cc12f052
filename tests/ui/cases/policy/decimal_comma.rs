use resilient_tools::policy;

policy! {
    Table {
        transient => backoff(0,5, 8),
        _ => fail,
    }
}

fn main() {}
