//! Every ordinary signature compiles under strict lints, and is really retried.

#![forbid(unsafe_code)]
#![deny(warnings, clippy::pedantic, unused_qualifications)]

mod arguments;
mod hooks;
mod methods;
mod other_macros;
mod results;

use std::future::Future;
use std::io;

/// Fails the first attempt of a call, and no other.
fn blip() -> io::Result<()> {
    match resilient_tools::attempt::number() {
        Some(1) => Err(io::ErrorKind::ConnectionReset.into()),
        _ => Ok(()),
    }
}

/// [`blip`], after really giving way.
async fn slow_blip() -> io::Result<()> {
    tokio::task::yield_now().await;
    blip()
}

fn send<F: Future + Send>(future: F) -> F {
    future
}
