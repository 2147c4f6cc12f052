use resilient_tools::policy;

policy! {
    Table {
        transient => fixed(5min),
        _ => fail,
    }
}

fn main() {}
