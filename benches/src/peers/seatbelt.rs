//! seatbelt's layers, in the order that its documentation recommends.

use std::sync::Arc;
use std::time::Duration;

use layered::{Execute, Service, Stack};
use seatbelt::breaker::Breaker;
use seatbelt::retry::Retry;
use seatbelt::timeout::Timeout;
use seatbelt::{RecoveryInfo, ResilienceContext};
use tick::Clock;

use super::{ATTEMPTS, Settings};
use crate::{Answer, Body, Error, Wrapped};

/// Retry around a breaker.
pub fn plain<B: Body>(settings: Settings, clock: &Clock, body: B) -> impl Wrapped + use<B> {
    stack(settings, &ResilienceContext::new(clock), Execute::new(body))
}

/// Retry around a breaker around a timeout.
pub fn with_timeout<B: Body>(
    settings: Settings,
    clock: &Clock,
    limit: Duration,
    body: B,
) -> impl Wrapped + use<B> {
    let context = ResilienceContext::new(clock);
    let timeout =
        Timeout::layer("timeout", &context).timeout(limit).timeout_error(|_| Error::TimedOut);
    stack(settings, &context, (timeout, Execute::new(body)).into_service())
}

fn stack<S: Service<u64, Out = Answer> + 'static>(
    settings: Settings,
    context: &ResilienceContext<u64, Answer>,
    inner: S,
) -> impl Wrapped + use<S> {
    let retry = Retry::layer("retry", context)
        .clone_input()
        .recovery_with(|answer, _| recovery(answer))
        .max_retry_attempts(ATTEMPTS - 1)
        .base_delay(settings.base)
        .max_delay(settings.cap);
    let breaker = Breaker::layer("breaker", context)
        .recovery_with(|answer, _| recovery(answer))
        .rejected_input_error(|_, _| Error::Refused)
        .min_throughput(settings.failures)
        .break_duration(settings.cool_down);
    Shared(Arc::new((retry, breaker, inner).into_service()))
}

fn recovery(answer: &Answer) -> RecoveryInfo {
    match answer {
        Err(Error::Busy(hint)) => RecoveryInfo::retry().delay(*hint),
        Err(error) if error.is_transient() => RecoveryInfo::retry(),
        _ => RecoveryInfo::never(),
    }
}

struct Shared<S>(Arc<S>);

impl<S> Clone for Shared<S> {
    fn clone(&self) -> Self {
        Shared(Arc::clone(&self.0))
    }
}

impl<S: Service<u64, Out = Answer> + 'static> Wrapped for Shared<S> {
    type Error = Error;

    #[inline]
    fn call(&mut self, input: u64) -> impl Future<Output = Answer> + Send {
        S::execute(&self.0, input)
    }
}
