use resilient_tools::resilient;

#[resilient(policy = "policies/none.policy")]
async fn tool() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
