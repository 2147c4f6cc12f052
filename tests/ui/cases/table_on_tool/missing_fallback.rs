use resilient_tools::{policy, resilient};

policy! { Cached { transient => fallback, _ => fail } }

#[resilient(policy = Cached)]
async fn tool() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
