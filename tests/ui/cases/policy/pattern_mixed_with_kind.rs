use resilient_tools::policy;

#[derive(resilient_tools::Classify)]
#[kind(invalid_input)]
enum PayError {
    Declined { code: u16 },
    Frozen,
}

policy! {
    Table for PayError {
        timeout | PayError::Frozen => handoff,
        _ => fail,
    }
}

fn main() {}
