use std::io;

use resilient_tools::{policy, resilient};

#[resilient(hedge = "1s", attempts = 1)]
async fn one_attempt() -> io::Result<()> {
    Ok(())
}

#[resilient(hedge = "1s", concurrency = 1)]
async fn one_place() -> io::Result<()> {
    Ok(())
}

policy! { Once { attempts = 1, _ => fail } }

#[resilient(hedge = "1s", policy = Once)]
async fn one_attempt_by_policy() -> io::Result<()> {
    Ok(())
}

policy! { Hasty { timeout = 1s, _ => fail } }

#[resilient(hedge = "1s", policy = Hasty)]
async fn too_late_for_policy() -> io::Result<()> {
    Ok(())
}

fn main() {}
