use resilient_tools::policy;

enum PayError {
    Frozen,
    Other,
}

policy! {
    Table for PayError {
        PayError::Frozen => handoff,
        _ => fail,
    }
}

fn main() {}
