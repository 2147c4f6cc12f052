use resilient_tools::policy;

policy! {
    Table {
        transient => backoff(0.1, 10, ful_jitter),
        _ => fail,
    }
}

fn main() {}
