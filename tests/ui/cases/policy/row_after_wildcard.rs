use resilient_tools::policy;

policy! {
    Table {
        _ => fail,
        security => handoff,
    }
}

fn main() {}
