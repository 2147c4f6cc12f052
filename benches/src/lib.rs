//! What the benchmarks share: one error, one shape of call, and each peer set up to fit them.

pub mod peers;

use std::time::Duration;

use resilient_tools::{Classify, Kind, Stop};

/// The error of every contender, so that all move the same bytes.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error, Classify)]
pub enum Error {
    /// The service failed, and may do better next time.
    #[error("the service is down")]
    #[kind(server_error)]
    Down,
    /// The service sent a `Retry-After`.
    #[error("slow down")]
    #[kind(rate_limited)]
    Busy(#[retry_after] Duration),
    /// An attempt took too long.
    #[error("timed out")]
    #[kind(timeout)]
    TimedOut,
    /// A breaker or a guard kept the call from the service.
    #[error("refused")]
    #[kind(circuit_open)]
    Refused,
}

impl Error {
    /// Whether a peer should retry.
    pub fn is_transient(self) -> bool {
        self != Error::Refused
    }
}

impl From<Stop> for Error {
    #[inline]
    fn from(stop: Stop) -> Error {
        // A real caller keeps the whole `Stop`, so the optimiser must not skip making it.
        match std::hint::black_box(&stop).kind() {
            Kind::Timeout => Error::TimedOut,
            _ => Error::Refused,
        }
    }
}

/// What the work under every contender returns.
pub type Answer = Result<u64, Error>;

/// The work that a contender wraps.
pub trait Body: Fn(u64) -> Self::Work + Clone + Send + Sync + 'static {
    /// One attempt.
    type Work: Future<Output = Answer> + Send + 'static;
}

impl<F, Work> Body for F
where
    F: Fn(u64) -> Work + Clone + Send + Sync + 'static,
    Work: Future<Output = Answer> + Send + 'static,
{
    type Work = Work;
}

/// A body with a contender around it. Clones share one breaker.
pub trait Wrapped: Clone + Send + Sync + 'static {
    /// The contender's own error, so that none pays for a conversion while it is timed.
    type Error: Into<Error> + Send;

    /// Makes one call.
    fn call(&mut self, input: u64) -> impl Future<Output = Result<u64, Self::Error>> + Send;
}

/// A function that needs no further wrapping: a bare body, or one under `#[resilient]`.
#[derive(Clone)]
pub struct Direct<B>(pub B);

impl<B: Body> Wrapped for Direct<B> {
    type Error = Error;

    #[inline]
    fn call(&mut self, input: u64) -> impl Future<Output = Answer> + Send {
        (self.0)(input)
    }
}
