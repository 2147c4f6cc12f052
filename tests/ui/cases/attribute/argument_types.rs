// What retries and the loop guard need of arguments and results.

use std::io;

use resilient_tools::resilient;

struct Socket;

#[resilient(retry = "fixed(1s)")]
async fn not_clone(socket: Socket) -> io::Result<()> {
    drop(socket);
    Ok(())
}

#[resilient(loop_guard = 3)]
async fn not_serialize(query: &str, socket: &Socket) -> io::Result<()> {
    let _ = (query, socket);
    Ok(())
}

#[resilient(loop_guard = "3, same_result")]
async fn result_not_serialize() -> io::Result<Socket> {
    Ok(Socket)
}

#[resilient(breaker = "3/30s", key = socket)]
async fn key_not_serialize(socket: &Socket) -> io::Result<()> {
    Ok(())
}

#[resilient(breaker = LIMIT)]
async fn not_a_breaker() -> io::Result<()> {
    Ok(())
}

static LIMIT: u32 = 3;

fn main() {}
