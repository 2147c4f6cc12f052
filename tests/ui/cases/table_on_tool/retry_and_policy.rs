use resilient_tools::resilient;

#[resilient(retry = "fixed(1s)", policy = resilient_tools::policies::Http)]
async fn tool() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
