use resilient_tools::policy;

policy! {
    Table {
        deadlin = 30s,
        _ => fail,
    }
}

fn main() {}
