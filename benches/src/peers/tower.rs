//! tower-resilience's layers.

use std::time::Duration;

use tower::{Layer, Service, ServiceExt, service_fn};
use tower_resilience::circuitbreaker::{CircuitBreakerError, CircuitBreakerLayer};
use tower_resilience::retry::{ExponentialRandomBackoff, RetryLayer};
use tower_resilience::timelimiter::{TimeLimiterError, TimeLimiterLayer};

use super::{ATTEMPTS, Settings};
use crate::{Body, Error, Wrapped};

/// Retry around a breaker.
pub fn plain(settings: Settings, body: impl Body) -> impl Wrapped {
    stack(settings, service_fn(body))
}

/// Retry around a breaker around a time limiter.
pub fn with_timeout(settings: Settings, limit: Duration, body: impl Body) -> impl Wrapped {
    let limiter = TimeLimiterLayer::builder().timeout_duration(limit).build();
    stack(settings, limiter.layer(service_fn(body)))
}

fn stack<S>(settings: Settings, inner: S) -> impl Wrapped
where
    S: Service<u64, Response = u64> + Clone + Send + Sync + 'static,
    S::Error: Into<Error> + Send + 'static,
    S::Future: Send + 'static,
{
    let backoff = ExponentialRandomBackoff::new(settings.base, 0.5)
        .expect("the factor is between 0 and 1")
        .max_interval(settings.cap);
    let retry = RetryLayer::builder()
        .max_attempts(ATTEMPTS as usize)
        .backoff(backoff)
        .retry_on(|error: &CircuitBreakerError<S::Error>| !error.is_circuit_open())
        .build();
    let breaker = CircuitBreakerLayer::builder()
        .consecutive_failures(settings.failures as usize)
        .wait_duration_in_open(settings.cool_down)
        .build()
        .expect("the settings are valid");
    Layers(retry.layer(breaker.layer(inner)))
}

#[derive(Clone)]
struct Layers<S>(S);

impl<S> Wrapped for Layers<S>
where
    S: Service<u64, Response = u64> + Clone + Send + Sync + 'static,
    S::Error: Into<Error> + Send,
    S::Future: Send,
{
    type Error = S::Error;

    #[inline]
    async fn call(&mut self, input: u64) -> Result<u64, S::Error> {
        let service = self.0.ready().await?;
        service.call(input).await
    }
}

impl<E: Into<Error>> From<CircuitBreakerError<E>> for Error {
    fn from(error: CircuitBreakerError<E>) -> Error {
        error.into_inner().map_or(Error::Refused, Into::into)
    }
}

impl From<TimeLimiterError<Error>> for Error {
    fn from(error: TimeLimiterError<Error>) -> Error {
        error.into_inner().unwrap_or(Error::TimedOut)
    }
}
