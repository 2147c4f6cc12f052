// Each option has one way to be written.

use std::io;

use resilient_tools::resilient;

#[resilient(write = true)]
async fn flag_with_value() -> io::Result<()> {
    Ok(())
}

#[resilient(retry)]
async fn no_value() -> io::Result<()> {
    Ok(())
}

#[resilient(timeout = )]
async fn half_typed() -> io::Result<()> {
    Ok(())
}

#[resilient(retry = backoff(0.1, 10))]
async fn unquoted_retry() -> io::Result<()> {
    Ok(())
}

#[resilient(breaker = 3/30s)]
async fn unquoted_breaker() -> io::Result<()> {
    Ok(())
}

#[resilient(retry = "fixed(1s)", attempts = MOST)]
async fn constant() -> io::Result<()> {
    Ok(())
}

#[resilient(loop_guard = 3, ignore = query)]
async fn no_list() -> io::Result<()> {
    Ok(())
}

#[resilient(loop_guard = 3, ignore())]
async fn empty_list() -> io::Result<()> {
    Ok(())
}

#[resilient(before(query))]
async fn no_pair() -> io::Result<()> {
    Ok(())
}

#[resilient(fallback = "cached")]
async fn quoted_path() -> io::Result<()> {
    Ok(())
}

#[resilient(fallback = cached())]
async fn called_path() -> io::Result<()> {
    Ok(())
}

#[resilient(name = "")]
async fn empty_name() -> io::Result<()> {
    Ok(())
}

#[resilient(policy = 3)]
async fn numeric_policy() -> io::Result<()> {
    Ok(())
}

#[resilient(crate = "tools")]
async fn quoted_crate() -> io::Result<()> {
    Ok(())
}

fn main() {}
