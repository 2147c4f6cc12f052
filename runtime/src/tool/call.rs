//! One call of a [`Tool`](crate::Tool): the attribute's loop, over closures.

use std::fmt;
use std::future::Pending;
use std::sync::Arc;

use serde::Serialize;

use super::armed::Armed;
use super::check::{self, Shape};
use super::{AnyPolicyFor, LoadedPolicy};
use crate::call::failure::{Failure, FromStop};
use crate::call::timer::BoxedTimer;
use crate::call::{Call, Spec};
use crate::guard::{Comparable, Identity, Ticket};
use crate::keyed::Key;
use crate::stop::Cause;
use crate::sync::Lock;
use crate::wait::block_on;
use crate::{Fault, Stop};

/// A call that is being set up, from [`Tool::prepare`](crate::Tool::prepare). It has the policy
/// that was in force then, and borrows nothing.
///
/// Every way of making the call fails with the last attempt's own error, or with a [`Stop`] for a
/// refusal or a timeout. A call that lacks something that its policy needs is not made, and its
/// `Stop` says what to add.
#[must_use = "nothing happens until the call is made"]
pub struct ToolCall<T, E, P = LoadedPolicy> {
    armed: Arc<Armed<P>>,
    classify: fn(&E) -> Fault,
    compare: Option<fn(&mut Ticket, &Spec, &T)>,
    /// The inner value is `None` if the arguments could not be read.
    arguments: Option<Option<u64>>,
    key: Option<Key>,
    once: bool,
}

impl<T, E, P: AnyPolicyFor<E>> ToolCall<T, E, P> {
    pub(super) fn new(armed: Arc<Armed<P>>, classify: fn(&E) -> Fault) -> Self {
        ToolCall { armed, classify, compare: None, arguments: None, key: None, once: false }
    }

    /// Shows the loop guard the call's arguments: a value, or a tuple of them. Only a hash is kept.
    pub fn arguments(mut self, arguments: &(impl Serialize + ?Sized)) -> Self {
        self.arguments = Some(self.armed.options.loop_guard.and_then(|_| {
            let mut identity = Identity::new(&self.armed.spec(false, false));
            arguments.add_to(&mut identity);
            identity.finish()
        }));
        self
    }

    /// Shows the loop guard the call's result, for `same_result`.
    pub fn results(mut self) -> Self
    where
        T: Serialize,
    {
        self.compare = Some(Ticket::returned);
        self
    }

    /// Gives the call the breaker, limits and loop history of one host or tenant.
    pub fn key(mut self, key: &(impl Serialize + ?Sized)) -> Self {
        self.key = Some(Key::of(key));
        self
    }

    /// This call is a write that must not run twice, though others of the tool may. It is neither
    /// retried nor hedged, and gives up with [`GiveUp::Write`](crate::GiveUp::Write).
    pub fn once(mut self) -> Self {
        self.once = true;
        self
    }

    /// Checks the call against its policy.
    fn spec(&self, blocking: bool, fallback: bool) -> Result<Spec, Stop> {
        let (arguments, results) = (self.arguments.is_some(), self.compare.is_some());
        let shape = Shape { arguments, results, fallback, blocking };
        match check::lacking(&self.armed.options, self.armed.facts, shape) {
            None => Ok(self.armed.spec(blocking, self.once)),
            Some((cause, fix)) => {
                let why = format!("{cause}; {fix}").into();
                Err(Stop::new(self.armed.tool.name.clone(), Cause::Misconfigured { why }))
            }
        }
    }

    fn start<'a>(&'a self, spec: &'a Spec) -> (Call<'a>, Ticket) {
        let Armed { breaker, rate, concurrency, retries, .. } = &*self.armed;
        let mut call = Call::new(spec, breaker.as_deref());
        if let Some(key) = self.key {
            call.key(key);
        }
        if rate.is_some() || concurrency.is_some() || retries.is_some() {
            call.limit(rate.as_deref(), concurrency.as_deref(), retries.as_deref());
        }
        let keyed = |identity| self.key.map_or(identity, |key| identity ^ key.0 as u64);
        let ticket = call.guard(self.arguments.flatten().map(keyed));
        (call, ticket)
    }

    fn compares(&self) -> bool {
        self.armed.options.loop_guard.is_some_and(|rule| rule.same_result)
    }

    /// Ends a turn of the loop. Gives the call's result, unless there is to be another attempt.
    fn settle<'a>(
        &'a self,
        spec: &Spec,
        (call, ticket): (&mut Call<'a>, &mut Ticket),
        turn: Result<T, Failure<E>>,
    ) -> Option<Result<T, E>>
    where
        E: From<Stop>,
    {
        let failure = match turn {
            Ok(value) => {
                if let Some(compare) = self.compare.filter(|_| self.compares()) {
                    compare(ticket, spec, &value);
                }
                call.succeeded();
                return Some(Ok(value));
            }
            Err(failure) => failure,
        };
        let failure =
            call.failed(failure, self.classify, |error, kind| self.armed.row(error, kind));
        if self.compares() {
            ticket.failed(call.failed_with());
        }
        (!call.again()).then(|| Err(E::from_failure(failure)))
    }
}

#[allow(clippy::missing_errors_doc, reason = "the type's documentation covers all four")]
impl<T, E: From<Stop>, P: AnyPolicyFor<E>> ToolCall<T, E, P> {
    /// Makes the call. `attempt` makes the future of each attempt.
    pub fn call<M, F>(self, attempt: M) -> impl Future<Output = Result<T, E>>
    where
        M: FnMut() -> F,
        F: Future<Output = Result<T, E>>,
    {
        self.run(attempt, None::<fn(E) -> Pending<Result<T, E>>>)
    }

    /// Makes the call, with a fallback that is given the error when the policy turns to it.
    pub fn call_or<M, F, B, G>(self, attempt: M, fallback: B) -> impl Future<Output = Result<T, E>>
    where
        M: FnMut() -> F,
        F: Future<Output = Result<T, E>>,
        B: FnOnce(E) -> G,
        G: Future<Output = Result<T, E>>,
    {
        self.run(attempt, Some(fallback))
    }

    /// Makes a sync call, which blocks its thread while it waits.
    pub fn call_blocking(self, attempt: impl FnMut() -> Result<T, E>) -> Result<T, E> {
        self.run_blocking(attempt, None::<fn(E) -> Result<T, E>>)
    }

    /// Makes a sync call with a fallback.
    pub fn call_blocking_or(
        self,
        attempt: impl FnMut() -> Result<T, E>,
        fallback: impl FnOnce(E) -> Result<T, E>,
    ) -> Result<T, E> {
        self.run_blocking(attempt, Some(fallback))
    }

    /// No error is held across an `await`, so the future is `Send` even if `E` is not.
    async fn run<M, F, B, G>(self, attempt: M, fallback: Option<B>) -> Result<T, E>
    where
        M: FnMut() -> F,
        F: Future<Output = Result<T, E>>,
        B: FnOnce(E) -> G,
        G: Future<Output = Result<T, E>>,
    {
        let spec = self.spec(false, fallback.is_some())?;
        // Hedged attempts share the closure. It is called on the first poll, inside the attempt.
        let attempt = Lock::new(attempt);
        let body = || async {
            let future = (attempt.lock())();
            future.await
        };
        let (answer, rest) = {
            let (mut call, mut ticket) = self.start(&spec);
            let result = loop {
                let turn = 'turn: {
                    if let Err(stop) = call.ready().await {
                        break 'turn Err(Failure::Stopped(stop));
                    }
                    ticket.ran();
                    match self.armed.options.hedge {
                        Some(delay) => call.hedged(delay, body, self.classify).await,
                        None => call.attempt(BoxedTimer::None, body()).await,
                    }
                };
                if let Some(result) = self.settle(&spec, (&mut call, &mut ticket), turn) {
                    break result;
                }
            };
            let (error, rest, fallback) = match (result, call.fallback(), fallback) {
                (Err(error), Some(rest), Some(fallback)) => (error, rest, fallback),
                (result, ..) => return result,
            };
            let _inside = rest.place.enter();
            (fallback(error), rest)
        };
        let mut answer = std::pin::pin!(answer);
        let result = std::future::poll_fn(|cx| {
            let _inside = rest.place.enter();
            answer.as_mut().poll(cx)
        })
        .await;
        rest.answered(result)
    }

    fn run_blocking(
        self,
        mut attempt: impl FnMut() -> Result<T, E>,
        fallback: Option<impl FnOnce(E) -> Result<T, E>>,
    ) -> Result<T, E> {
        let spec = self.spec(true, fallback.is_some())?;
        let (mut call, mut ticket) = self.start(&spec);
        let result = loop {
            let turn = block_on(call.ready()).map_err(Failure::Stopped).and_then(|()| {
                ticket.ran();
                call.attempt_blocking(&mut attempt)
            });
            if let Some(result) = self.settle(&spec, (&mut call, &mut ticket), turn) {
                break result;
            }
        };
        let rest = call.fallback();
        drop((ticket, call));
        match (result, rest, fallback) {
            (Err(error), Some(rest), Some(fallback)) => {
                let inside = rest.place.enter();
                let result = fallback(error);
                drop(inside);
                rest.answered(result)
            }
            (result, ..) => result,
        }
    }
}

impl<T, E, P> fmt::Debug for ToolCall<T, E, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolCall").field("tool", &self.armed.tool.name).finish_non_exhaustive()
    }
}
