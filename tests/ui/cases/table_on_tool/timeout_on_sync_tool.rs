use resilient_tools::{policy, resilient};

policy! { Timed { timeout = 10s, _ => fail } }

#[resilient(policy = Timed)]
fn tool() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
