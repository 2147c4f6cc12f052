//! Each peer as retry around a breaker, with five attempts and three failures to open.

pub mod backon;
pub mod by_hand;
pub mod seatbelt;
pub mod tower;

use std::time::Duration;

use crate::{Body, Error};

/// The most times a body runs in one call.
pub const ATTEMPTS: u32 = 5;

/// How many failures open a breaker.
pub const FAILURES: u32 = 3;

/// The durations that every peer is given.
#[derive(Clone, Copy)]
pub struct Times {
    /// The first wait.
    pub base: Duration,
    /// The longest wait.
    pub cap: Duration,
    /// How long a breaker stays open.
    pub cool_down: Duration,
}

impl Times {
    /// `retry = "backoff(0.1, 10)"` with `breaker = "3/30s"`.
    pub const HEADLINE: Times = Times {
        base: Duration::from_millis(100),
        cap: Duration::from_secs(10),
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
