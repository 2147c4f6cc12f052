//! The tools under soak. Between them they use both kinds of breaker and every limit.

use std::io;
use std::time::Duration;

use resilient_tools::{Classify, Concurrency, Cost, Run, Stop, concurrency, policy, resilient};
use tokio::sync::Barrier;

use crate::server::Pool;

#[derive(Debug, thiserror::Error, Classify)]
pub enum Error {
    #[error("the connection failed")]
    #[kind(network)]
    Network(#[from] io::Error),
    #[error("slow down")]
    #[kind(rate_limited)]
    Busy(#[retry_after] Duration),
    #[error("bad request")]
    #[kind(invalid_input)]
    BadRequest,
    #[error("unavailable")]
    #[kind(overloaded)]
    Unavailable,
    #[error(transparent)]
    #[kind(transparent)]
    Stopped(#[from] Stop),
}

/// The payload of a panic that the soak means to cause.
pub struct PlannedPanic;

/// How many places `SHARED` gives each tenant.
pub const PLACES: usize = 16;
static SHARED: Concurrency = concurrency!("16, queue 50");

async fn request(pool: &Pool, tenant: u8) -> Result<(), Error> {
    let status = pool.request(tenant).await?;
    if rand::random_ratio(1, 200) {
        // Unlike `panic!`, this prints nothing.
        std::panic::resume_unwind(Box::new(PlannedPanic));
    }
    match status {
        200 => Ok(()),
        400 => Err(Error::BadRequest),
        429 => Err(Error::Busy(Duration::from_millis(5))),
        _ => Err(Error::Unavailable),
    }
}

#[resilient(
    retry = "backoff(5ms, 100ms, full_jitter)",
    breaker = "3/500ms",
    loop_guard = 3,
    ignore(pool),
    timeout = "10s",
    deadline = "30s",
    key = tenant
)]
pub async fn search(pool: &Pool, tenant: u8, query: u32) -> Result<u32, Error> {
    request(pool, tenant).await.map(|()| query)
}

policy! {
    Fetch {
        timeout = 10s,
        deadline = 30s,
        transient => backoff(5ms, 100ms, decorrelated_jitter) 2 times then skip,
        invalid_input => replan 1 times then handoff,
        _ => fail,
    }
}

#[resilient(
    policy = Fetch,
    breaker = "50% of 20/500ms",
    rate_limit = "1000/s, burst 50",
    concurrency = SHARED,
    retry_budget = "20%",
    hedge = "1s",
    key = tenant
)]
pub async fn fetch(pool: &Pool, tenant: u8, query: u32) -> Result<u32, Error> {
    request(pool, tenant).await.map(|()| query)
}

/// Calls another tool while it holds a reservation.
#[resilient(retry = "fixed(5ms)", attempts = 3, deadline = "30s", concurrency = "2000, queue 5000")]
pub async fn delegate(pool: &Pool, tenant: u8, query: u32) -> Result<u32, Error> {
    let Some(run) = Run::current() else { return search(pool, tenant, query).await };
    let held = run.reserve(Cost::millis(2)).await?;
    let answer = search(pool, tenant, query).await?;
    held.settle(Cost::millis(1))?;
    Ok(answer)
}

/// Returns only once `PLACES` calls for this tenant hold a place of `SHARED` together.
#[resilient(concurrency = SHARED, key = tenant)]
pub async fn meet(tenant: u8, others: &Barrier) -> Result<(), Error> {
    others.wait().await;
    Ok(())
}
