use resilient_tools::{policies, resilient};

#[resilient(write, policy = policies::Http)]
async fn tool() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
