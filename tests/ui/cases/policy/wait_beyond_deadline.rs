use resilient_tools::policy;

policy! {
    Table {
        deadline = 3s,
        transient => backoff(5s, 60s),
        _ => fail,
    }
}

fn main() {}
