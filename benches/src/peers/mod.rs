//! Each peer as retry around a breaker.

pub mod backon;
pub mod by_hand;
pub mod seatbelt;
pub mod task;
pub mod tower;

use std::time::Duration;

use crate::{Body, Error};

/// The most times a body runs in one call.
pub const ATTEMPTS: u32 = 5;

/// What every peer is given.
#[derive(Clone, Copy)]
pub struct Settings {
    /// The first wait.
    pub base: Duration,
    /// The longest wait.
    pub cap: Duration,
    /// How many failures open a breaker.
    pub failures: u32,
    /// How long a breaker stays open.
    pub cool_down: Duration,
}

impl Settings {
    /// `retry = "backoff(0.1, 10)"` with `breaker = "3/30s"`.
    pub const HEADLINE: Settings = Settings {
        base: Duration::from_millis(100),
        cap: Duration::from_secs(10),
        failures: 3,
        cool_down: Duration::from_secs(30),
    };
}

/// Limits each attempt with tokio's timer, for the peers that have no timeout of their own.
pub fn with_timeout(limit: Duration, body: impl Body) -> impl Body {
    move |input| {
        let body = body.clone();
        async move { tokio::time::timeout(limit, body(input)).await.unwrap_or(Err(Error::TimedOut)) }
    }
}
