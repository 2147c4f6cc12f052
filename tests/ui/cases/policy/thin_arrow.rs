use resilient_tools::policy;

policy! {
    Table {
        transient -> retry,
        _ => fail,
    }
}

fn main() {}
