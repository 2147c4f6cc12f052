use resilient_tools::resilient;

struct Plain;

#[resilient(policy = Plain)]
async fn tool() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
