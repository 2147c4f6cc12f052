use resilient_tools::policy;

policy! {
    Table {
        PayError::Frozen => handoff,
        _ => fail,
    }
}

fn main() {}
