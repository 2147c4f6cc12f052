// Lints still see the body and the arguments.

#![deny(unused_variables, unused_mut, unused_must_use)]

use std::io;

use resilient_tools::resilient;

#[resilient(retry = "fixed(1s)")]
async fn save(unused: String, mut never_changed: String) -> io::Result<()> {
    std::fs::write("notes", never_changed);
    Ok(())
}

fn main() {}
