use resilient_tools::policy;

policy! {
    Table {
        cancelled => retry,
        _ => fail,
    }
}

fn main() {}
