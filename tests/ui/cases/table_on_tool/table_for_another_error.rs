use resilient_tools::{policy, resilient};

#[derive(resilient_tools::Classify)]
#[kind(invalid_input)]
struct Declined;

policy! { Billing for Declined { _ => fail } }

#[resilient(policy = Billing)]
async fn tool() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
