use resilient_tools::{policy, resilient};

policy! { Eager { timeout => retry, _ => fail } }

#[resilient(write, policy = Eager)]
async fn tool() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
