//! With `crate = path`, no expansion names `resilient_tools`.

extern crate resilient_tools as tools;
// Takes the usual name away, as renaming the dependency does.
extern crate core as resilient_tools;

use tools::{Breaker, Classify, Stop, breaker, resilient};

#[derive(Debug, PartialEq)]
struct Foreign;

static SHARED: Breaker = breaker!("1/30s", crate = tools);

fn stopped(stop: Stop) -> Result<String, Foreign> {
    Ok(stop.classify().kind().to_string())
}

#[resilient(
    crate = tools, retry = "backoff(0.1, 1, full_jitter)", breaker = SHARED, classify = any,
    loop_guard = "3, same_result", timeout = "1s", rate_limit = "10/s", key = query, on_stop = stopped,
)]
async fn search(query: String) -> Result<String, Foreign> {
    Some(query).filter(|query| !query.is_empty()).ok_or(Foreign)
}

#[tokio::test(start_paused = true)]
async fn a_renamed_dependency_works() {
    assert_eq!(search(String::new()).await, Err(Foreign));
    assert_eq!(search(String::new()).await.unwrap(), "circuit_open");
}
