// What an attempt only borrows, it cannot give away.

use std::io;

use resilient_tools::resilient;

struct Client(String);

impl Client {
    #[resilient(retry = "fixed(1s)")]
    async fn into_name(self) -> io::Result<String> {
        Ok(self.0)
    }
}

fn main() {}
