//! The futures that an async tool awaits. They are written by hand to keep the tool's own small.

use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use pin_project_lite::pin_project;
use tokio::time::Sleep;

use super::admit::Wait;
use super::failure::{Failure, Stops, ToolResult};
use super::{Call, Full, Spec};
use crate::Stop;
use crate::clock::Time;
use crate::stop::Cause;

/// Resolves when an attempt may start, or the call is refused.
pub struct Ready<'c, 'a, S> {
    call: &'c mut Call<'a>,
    wait: Option<Wait<'a>>,
    entry_only: bool,
    stops: PhantomData<fn() -> S>,
}

impl<'c, 'a, S> Ready<'c, 'a, S> {
    #[inline]
    pub(super) fn new(call: &'c mut Call<'a>, entry_only: bool) -> Self {
        Ready { call, wait: None, entry_only, stops: PhantomData }
    }
}

impl<S: Stops> Future for Ready<'_, '_, S> {
    type Output = Result<(), S>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<(), S>> {
        let Ready { call, wait, entry_only, .. } = self.get_mut();
        let refusal = match call.refuse_at_once().filter(|_| !*entry_only) {
            None => ready!(call.poll_layers(wait, *entry_only, cx)),
            refusal => refusal,
        };
        Poll::Ready(refusal.and_then(S::accept).map_or(Ok(()), Err))
    }
}

/// Cuts an attempt short. It is set when the attempt first has to wait.
pub(super) type Timer = Option<Pin<Box<Cut>>>;

pin_project! {
    pub(super) struct Cut {
        #[pin]
        sleep: Sleep,
        at: Time,
    }
}

pin_project! {
    /// One attempt, under its timeout, its call's deadline and its run's cancellation.
    pub struct Attempt<'c, 'a, F, S> {
        #[pin]
        body: F,
        call: &'c mut Call<'a>,
        timer: Timer,
        stops: PhantomData<fn() -> S>,
    }
}

impl<'c, 'a, F, S> Attempt<'c, 'a, F, S> {
    #[inline]
    pub(super) fn new(call: &'c mut Call<'a>, body: F) -> Self {
        Attempt { body, call, timer: None, stops: PhantomData }
    }
}

/// How an attempt ends.
pub(super) type Ended<R, S> = Result<<R as ToolResult>::Ok, Failure<<R as ToolResult>::Err, S>>;

impl<F: Future<Output: ToolResult>, S: Stops> Future for Attempt<'_, '_, F, S> {
    type Output = Ended<F::Output, S>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        this.call.poll_attempt(this.body, this.timer, cx)
    }
}

impl<'a> Call<'a> {
    #[cold]
    fn poll_layers(
        &mut self,
        wait: &mut Option<Wait<'a>>,
        entry_only: bool,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Stop>> {
        if !entry_only && self.admit_healthy() {
            return Poll::Ready(None);
        }
        loop {
            if let Some(pending) = wait {
                let woke = ready!(pending.as_mut().poll(cx));
                *wait = None;
                if let Err(stop) = self.state().woke(woke) {
                    return Poll::Ready(Some(stop));
                }
            }
            match self.advance(entry_only) {
                Ok(Some(next)) => *wait = Some(next),
                done => return Poll::Ready(done.err()),
            }
        }
    }

    #[inline(always)]
    pub(super) fn poll_attempt<F: Future<Output: ToolResult>, S: Stops>(
        &mut self,
        body: Pin<&mut F>,
        timer: &mut Timer,
        cx: &mut Context<'_>,
    ) -> Poll<Ended<F::Output, S>> {
        #[cfg(feature = "testing")]
        let held_up = match self.poll_injected(cx).map(|stop| stop.and_then(S::accept)) {
            Poll::Ready(Some(stop)) => return Poll::Ready(Err(Failure::Stopped(stop))),
            poll => poll.is_pending(),
        };
        #[cfg(not(feature = "testing"))]
        let held_up = false;
        let cut_at = timer.as_ref().map(|cut| cut.at);
        if !held_up && let Poll::Ready(result) = self.within(cut_at, || body.poll(cx)) {
            return Poll::Ready(result.into_result().map_err(Failure::Own));
        }
        if self.full.is_none() && self.spec.timeout_ms == 0 {
            return Poll::Pending;
        }
        match self.poll_cut(timer, cx).and_then(S::accept) {
            Some(stop) => Poll::Ready(Err(Failure::Stopped(stop))),
            None => Poll::Pending,
        }
    }

    /// Whether the attempt is to be cut short. The limit of an outer call is left to that call,
    /// which can then tell its own timeout from a failure in here.
    fn poll_cut(&mut self, timer: &mut Timer, cx: &mut Context<'_>) -> Option<Stop> {
        let mut cut_at = Time::NEVER;
        if let Some(Full { state, .. }) = self.full.as_deref_mut() {
            cut_at = state.deadline.unwrap_or(cut_at);
            if let Some(run) = state.run.as_ref().filter(|_| !self.spec.is(Spec::UNSTOPPABLE)) {
                let cancelled =
                    state.cancelled.get_or_insert_with(|| Box::pin(run.interrupted(false)));
                if cancelled.as_mut().poll(cx).is_ready() {
                    state.cancelled = None;
                    return Some(state.stop(Cause::Cancelled));
                }
            }
        }
        if timer.is_none() {
            if self.spec.timeout_ms != 0 {
                let timeout = Duration::from_millis(self.spec.timeout_ms.into());
                cut_at = cut_at.min(Time::now() + timeout);
            }
            if cut_at == Time::NEVER {
                return None;
            }
            let sleep = tokio::time::sleep_until(cut_at.instant());
            *timer = Some(Box::pin(Cut { sleep, at: cut_at }));
        }
        // A body that always uses up the task's turn must not keep its own timer from firing.
        let mut timer = tokio::task::coop::unconstrained(timer.as_mut()?.as_mut().project().sleep);
        if Pin::new(&mut timer).poll(cx).is_pending() {
            return None;
        }
        // The attempt failed by this call's limit, whatever the calls inside it last did.
        let (state, frame) = self.state_and_frame();
        frame.spent = None;
        let write = frame.has(crate::frame::WROTE) || state.spec.is(Spec::WRITE);
        Some(state.stop(Cause::TimedOut { write }))
    }
}

pin_project! {
    /// A wait or an attempt that the tool's `cancel` future can end.
    pub struct Cancellable<'c, F, C> {
        #[pin]
        work: F,
        cancel: Pin<&'c mut C>,
        spec: &'c Spec,
    }
}

impl<'c, F, C> Cancellable<'c, F, C> {
    /// `work`, unless `cancel` resolves first.
    pub fn new(spec: &'c Spec, cancel: Pin<&'c mut C>, work: F) -> Self {
        Cancellable { work, cancel, spec }
    }
}

impl<T, E: From<Stop>, F: Future<Output = Result<T, E>>, C: Future> Future
    for Cancellable<'_, F, C>
{
    type Output = Result<T, E>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<T, E>> {
        let this = self.project();
        if this.cancel.as_mut().poll(cx).is_ready() {
            return Poll::Ready(Err(Stop::new(this.spec.name.clone(), Cause::Cancelled).into()));
        }
        this.work.poll(cx)
    }
}

pin_project! {
    /// A future whose output goes through a function.
    pub struct Mapped<F, M> {
        #[pin]
        future: F,
        map: M,
    }
}

impl<T, F: Future, M: Fn(F::Output) -> T> Mapped<F, M> {
    /// `map(future.await)`.
    #[inline(always)]
    pub fn new(future: F, map: M) -> Self {
        Mapped { future, map }
    }
}

impl<T, F: Future, M: Fn(F::Output) -> T> Future for Mapped<F, M> {
    type Output = T;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        let this = self.project();
        this.future.poll(cx).map(&*this.map)
    }
}
