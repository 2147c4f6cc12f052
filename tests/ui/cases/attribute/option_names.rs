// One error each, and the functions can still be called.

use std::io;

use resilient_tools::resilient;

#[resilient(retyr = "fixed(1s)", attempts = 3)]
async fn misspelt() -> io::Result<()> {
    Ok(())
}

#[resilient(colour = "red")]
async fn unknown() -> io::Result<()> {
    Ok(())
}

#[resilient(retry = "fixed(1s)", retry = "fixed(2s)")]
async fn repeated() -> io::Result<()> {
    Ok(())
}

#[resilient(max_attempts = 3)]
async fn from_another_library() -> io::Result<()> {
    Ok(())
}

#[resilient(circuit_breaker = "3/30s")]
async fn spelt_out() -> io::Result<()> {
    Ok(())
}

#[resilient("fixed(1s)")]
async fn nameless() -> io::Result<()> {
    Ok(())
}

#[resilient(retry = "fixed(1s)" attempts = 3)]
async fn no_comma() -> io::Result<()> {
    Ok(())
}

fn main() {
    let _ = (misspelt(), unknown(), repeated(), nameless(), no_comma());
}
