use resilient_tools::policy;

policy! {
    Table {
        transient => retry,
    }
}

fn main() {}
