// The body is passed on as it is, so the only error is the compiler's own.

use std::io;

use resilient_tools::resilient;

#[resilient(retry = "fixed(1s)")]
async fn search(query: &str) -> io::Result<usize> {
    let _typing = query.;
    Ok(query.len())
}

fn main() {
    let _ = search("printer");
}
