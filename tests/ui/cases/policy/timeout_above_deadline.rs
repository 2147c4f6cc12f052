use resilient_tools::policy;

policy! {
    Table {
        timeout = 1m,
        deadline = 30s,
        _ => fail,
    }
}

fn main() {}
