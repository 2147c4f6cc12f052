// Hooks with the wrong signature.

use std::io;

use resilient_tools::{Kind, Stop, resilient};

fn no_error(_query: &str) -> io::Result<u8> {
    Ok(0)
}

#[resilient(fallback = no_error)]
async fn fallback_lacks_the_error(query: &str) -> io::Result<u8> {
    Ok(0)
}

fn bare_value(_: io::Error) -> u8 {
    0
}

#[resilient(fallback = bare_value)]
async fn fallback_returns_no_result() -> io::Result<u8> {
    Ok(0)
}

async fn later(_: io::Error) -> io::Result<u8> {
    Ok(0)
}

#[resilient(fallback = later)]
fn async_fallback_of_a_sync_tool() -> io::Result<u8> {
    Ok(0)
}

fn to_error(stop: Stop) -> io::Error {
    stop.into()
}

#[resilient(on_stop = to_error)]
async fn on_stop_returns_only_the_error() -> io::Result<u8> {
    Ok(0)
}

fn is_transient(_: &io::Error) -> bool {
    true
}

#[resilient(classify = is_transient)]
async fn classify_returns_bool() -> io::Result<u8> {
    Ok(0)
}

fn by_value(_: io::Error) -> Kind {
    Kind::Network
}

#[resilient(classify = by_value)]
async fn classify_takes_the_error() -> io::Result<u8> {
    Ok(0)
}

fn is_short(query: &mut String) -> bool {
    query.len() < 100
}

#[resilient(before(query = is_short))]
async fn before_returns_bool(query: String) -> io::Result<usize> {
    Ok(query.len())
}

fn check_text(_: &mut String) -> io::Result<()> {
    Ok(())
}

#[resilient(after = check_text)]
async fn after_takes_another_type() -> io::Result<u8> {
    Ok(0)
}

#[resilient(fallback = missing)]
async fn no_such_function() -> io::Result<u8> {
    Ok(0)
}

fn main() {}
