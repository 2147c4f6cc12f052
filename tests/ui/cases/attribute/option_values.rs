// Values that make no sense.

use std::io;

use resilient_tools::resilient;

#[resilient(retry = "backoff(0.1, 10, ful_jitter)")]
async fn misspelt_jitter() -> io::Result<()> {
    Ok(())
}

#[resilient(retry = "backoff(10, 0.1)")]
async fn base_above_cap() -> io::Result<()> {
    Ok(())
}

#[resilient(retry = "exponential(1, 10)")]
async fn unknown_wait() -> io::Result<()> {
    Ok(())
}

#[resilient(retry = "fixed(1s)", attempts = 0)]
async fn zero_attempts() -> io::Result<()> {
    Ok(())
}

#[resilient(breaker = "0/30s")]
async fn zero_threshold() -> io::Result<()> {
    Ok(())
}

#[resilient(breaker = "3")]
async fn no_cool_down() -> io::Result<()> {
    Ok(())
}

#[resilient(loop_guard = 1)]
async fn guard_of_one() -> io::Result<()> {
    Ok(())
}

#[resilient(loop_guard = "3, same_results")]
async fn misspelt_guard() -> io::Result<()> {
    Ok(())
}

#[resilient(timeout = "-1s")]
async fn negative() -> io::Result<()> {
    Ok(())
}

#[resilient(deadline = -5)]
async fn negative_number() -> io::Result<()> {
    Ok(())
}

#[resilient(timeout = "0s")]
async fn zero_timeout() -> io::Result<()> {
    Ok(())
}

#[resilient(deadline = "99999999999999999999h")]
async fn absurd() -> io::Result<()> {
    Ok(())
}

#[resilient(timeout = "10 parsecs")]
async fn unknown_unit() -> io::Result<()> {
    Ok(())
}

fn main() {}
