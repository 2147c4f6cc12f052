use resilient_tools::{policy, resilient};

policy! { Broken { timout => retry, _ => fail } }

#[resilient(write, policy = Broken)]
async fn tool() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
