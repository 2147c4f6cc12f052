// Things that are not tools.

use std::io;

use resilient_tools::resilient;

#[resilient]
struct NotAFunction;

trait Tool {
    #[resilient]
    fn no_body(&self) -> io::Result<()>;
}

#[resilient]
const fn constant() -> io::Result<()> {
    Ok(())
}

#[resilient]
fn ready_future() -> impl Future<Output = io::Result<()>> {
    std::future::ready(Ok(()))
}

#[resilient(retry = "fixed(1s)")]
async fn returns_nothing() {}

#[resilient(retry = "fixed(1s)")]
async fn returns_option() -> Option<u8> {
    None
}

#[resilient(retry = "fixed(1s)")]
fn first<'a>(items: &'a mut [u8]) -> io::Result<&'a mut u8> {
    Ok(&mut items[0])
}

#[resilient(hedge = "1s")]
async fn hedged(_log: &mut Vec<u8>) -> io::Result<()> {
    Ok(())
}

fn main() {}
