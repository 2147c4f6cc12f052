use resilient_tools::policy;

policy! {
    Table {
        _ => retry,
    }
}

fn main() {}
