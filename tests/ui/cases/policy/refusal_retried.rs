use resilient_tools::policy;

policy! {
    Table {
        circuit_open => fixed(30s),
        _ => fail,
    }
}

fn main() {}
