// Mistakes in a body are reported as they would be without the attribute.

use std::io;

use resilient_tools::resilient;

#[resilient(retry = "fixed(1s)")]
async fn wrong_tail() -> io::Result<u8> {
    Ok("seven")
}

#[resilient(retry = "fixed(1s)")]
async fn wrong_return(early: bool) -> io::Result<u8> {
    if early {
        return 7;
    }
    Ok(7)
}

#[resilient(retry = "fixed(1s)")]
fn wrong_sync() -> io::Result<u8> {
    "seven"
}

#[resilient(retry = "fixed(1s)")]
async fn stray_semicolon() -> io::Result<u8> {
    io::Result::Ok(7);
}

fn main() {}
