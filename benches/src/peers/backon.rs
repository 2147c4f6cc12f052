//! backon around the breakers of failsafe and recloser.

use std::time::Duration;

use backon::{BlockingRetryable, ExponentialBuilder, Retryable};
use failsafe::backoff::{self, Constant};
use failsafe::failure_policy::{self, ConsecutiveFailures};
use recloser::{AsyncRecloser, Recloser};

use super::{ATTEMPTS, Settings};
use crate::{Answer, Body, Error, Wrapped};

type Failsafe = failsafe::StateMachine<ConsecutiveFailures<Constant>, ()>;

#[derive(Clone)]
struct Retrying<Breaker, B> {
    backoff: ExponentialBuilder,
    breaker: Breaker,
    body: B,
}

/// backon around failsafe.
pub fn with_failsafe(settings: Settings, body: impl Body) -> impl Wrapped {
    Retrying { backoff: exponential(settings), breaker: new_failsafe(settings), body }
}

/// backon around recloser.
pub fn with_recloser(settings: Settings, body: impl Body) -> impl Wrapped {
    let breaker = AsyncRecloser::from(new_recloser(settings));
    Retrying { backoff: exponential(settings), breaker, body }
}

/// Blocking backon around failsafe.
pub fn blocking_with_failsafe(
    settings: Settings,
    body: impl Fn(u64) -> Answer + Sync,
) -> impl Fn(u64) -> Result<u64, failsafe::Error<Error>> + Sync {
    let (backoff, breaker) = (exponential(settings), new_failsafe(settings));
    move |input| {
        let attempt = || failsafe::CircuitBreaker::call(&breaker, || body(input));
        BlockingRetryable::retry(attempt, backoff).when(is_transient).call()
    }
}

/// Blocking backon around recloser.
pub fn blocking_with_recloser(
    settings: Settings,
    body: impl Fn(u64) -> Answer + Sync,
) -> impl Fn(u64) -> Result<u64, recloser::Error<Error>> + Sync {
    let (backoff, breaker) = (exponential(settings), new_recloser(settings));
    move |input| {
        let attempt = || breaker.call(|| body(input));
        BlockingRetryable::retry(attempt, backoff).when(is_transient).call()
    }
}

impl<B: Body> Wrapped for Retrying<Failsafe, B> {
    type Error = failsafe::Error<Error>;

    #[inline]
    fn call(&mut self, input: u64) -> impl Future<Output = Result<u64, Self::Error>> + Send {
        let this = &*self;
        let attempt =
            move || failsafe::futures::CircuitBreaker::call(&this.breaker, (this.body)(input));
        Retryable::retry(attempt, this.backoff).when(is_transient).adjust(heed_hint)
    }
}

impl<B: Body> Wrapped for Retrying<AsyncRecloser, B> {
    type Error = recloser::Error<Error>;

    #[inline]
    fn call(&mut self, input: u64) -> impl Future<Output = Result<u64, Self::Error>> + Send {
        let this = &*self;
        let attempt = move || this.breaker.call((this.body)(input));
        Retryable::retry(attempt, this.backoff).when(is_transient).adjust(heed_hint)
    }
}

fn exponential(settings: Settings) -> ExponentialBuilder {
    // Unseeded, backon would draw a seed on every call, healthy or not.
    ExponentialBuilder::new()
        .with_min_delay(settings.base)
        .with_max_delay(settings.cap)
        .with_max_times(ATTEMPTS as usize - 1)
        .with_jitter()
        .with_jitter_seed(1)
}

fn new_failsafe(settings: Settings) -> Failsafe {
    let policy = failure_policy::consecutive_failures(
        settings.failures,
        backoff::constant(settings.cool_down),
    );
    failsafe::Config::new().failure_policy(policy).build()
}

fn new_recloser(settings: Settings) -> Recloser {
    Recloser::custom().closed_len(settings.failures as usize).open_wait(settings.cool_down).build()
}

/// A breaker's error, which holds the body's unless the call was refused.
trait Outcome {
    fn error(&self) -> Error;
}

impl Outcome for failsafe::Error<Error> {
    fn error(&self) -> Error {
        match self {
            failsafe::Error::Inner(error) => *error,
            failsafe::Error::Rejected => Error::Refused,
        }
    }
}

impl Outcome for recloser::Error<Error> {
    fn error(&self) -> Error {
        match self {
            recloser::Error::Inner(error) => *error,
            recloser::Error::Rejected => Error::Refused,
        }
    }
}

impl From<failsafe::Error<Error>> for Error {
    fn from(outcome: failsafe::Error<Error>) -> Error {
        outcome.error()
    }
}

impl From<recloser::Error<Error>> for Error {
    fn from(outcome: recloser::Error<Error>) -> Error {
        outcome.error()
    }
}

fn is_transient<E: Outcome>(outcome: &E) -> bool {
    outcome.error().is_transient()
}

/// Follows backon's recipe for `Retry-After`: the hint replaces a wait, and adds no retry.
fn heed_hint<E: Outcome>(outcome: &E, planned: Option<Duration>) -> Option<Duration> {
    planned.map(|planned| match outcome.error() {
        Error::Busy(hint) => hint,
        _ => planned,
    })
}
