// Options that name an argument.

use std::io;

use resilient_tools::resilient;

#[resilient(loop_guard = 3, ignore(_qeury))]
async fn misspelt(_query: &str) -> io::Result<()> {
    Ok(())
}

#[resilient(loop_guard = 3, ignore(client))]
async fn absent(_query: &str) -> io::Result<()> {
    Ok(())
}

#[resilient(borrow(socket))]
async fn no_arguments() -> io::Result<()> {
    Ok(())
}

#[resilient(retry = "fixed(1s)", borrow(_left))]
async fn part((_left, _right): (String, String)) -> io::Result<()> {
    Ok(())
}

#[resilient(models(a = ["x"], b = ["y"]))]
async fn two_chains() -> io::Result<()> {
    Ok(())
}

struct Client;

impl Client {
    #[resilient(loop_guard = 3, ignore(self))]
    fn receiver(&self) -> io::Result<()> {
        Ok(())
    }
}

fn main() {}
