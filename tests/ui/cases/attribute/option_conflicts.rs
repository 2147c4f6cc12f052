// Options that contradict each other or the function.

use std::io;

use resilient_tools::resilient;

#[resilient(timeout = "1s")]
fn sync_timeout() -> io::Result<()> {
    Ok(())
}

#[resilient(hedge = "1s")]
fn sync_hedge() -> io::Result<()> {
    Ok(())
}

#[resilient(timeout = "1m", deadline = "10s")]
async fn timeout_above_deadline() -> io::Result<()> {
    Ok(())
}

#[resilient(retry = "fixed(1m)", deadline = "10s")]
async fn wait_above_deadline() -> io::Result<()> {
    Ok(())
}

#[resilient(retry = "fixed(1s)", write)]
async fn retried_write() -> io::Result<()> {
    Ok(())
}

#[resilient(hedge = "1s", write)]
async fn hedged_write() -> io::Result<()> {
    Ok(())
}

#[resilient(unstoppable, breaker = "3/30s")]
async fn unstoppable_breaker() -> io::Result<()> {
    Ok(())
}

#[resilient(attempts = 3)]
async fn attempts_alone() -> io::Result<()> {
    Ok(())
}

#[resilient(retry_nested)]
async fn nested_alone() -> io::Result<()> {
    Ok(())
}

#[resilient(retry_budget = "20%")]
async fn budget_alone() -> io::Result<()> {
    Ok(())
}

#[resilient(key = 1)]
async fn key_alone() -> io::Result<()> {
    Ok(())
}

#[resilient(ignore(_query))]
async fn ignore_alone(_query: &str) -> io::Result<()> {
    Ok(())
}

#[resilient(retry = "fixed(1s)", reduce_context(_text = shrink))]
async fn reduce_without_table(_text: String) -> io::Result<()> {
    Ok(())
}

#[resilient(breaker = "3/30s", key = "host")]
async fn quoted_key(host: &str) -> io::Result<usize> {
    Ok(host.len())
}

fn main() {}
