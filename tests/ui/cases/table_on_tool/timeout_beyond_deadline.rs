use resilient_tools::{policy, resilient};

policy! { Slow { timeout = 10s, _ => fail } }

#[resilient(deadline = "3s", policy = Slow)]
async fn tool() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
