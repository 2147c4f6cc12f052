//! The futures that an async tool awaits. They are written by hand to keep the tool's own small.

use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;

use super::failure::{Failure, Stops, ToolResult};
use super::light::Stopped;
use super::timer::Timer;
use super::{Call, Full, Spec, Stage};
use crate::Stop;
use crate::stop::Cause;

/// Resolves when an attempt may start, or the call is refused.
pub struct Ready<'c, 'a, S> {
    call: &'c mut Call<'a>,
    entry_only: bool,
    stops: PhantomData<fn() -> S>,
}

impl<'c, 'a, S> Ready<'c, 'a, S> {
    #[inline]
    pub(super) fn new(call: &'c mut Call<'a>, entry_only: bool) -> Self {
        Ready { call, entry_only, stops: PhantomData }
    }
}

impl<S: Stops> Future for Ready<'_, '_, S> {
    type Output = Result<(), S>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<(), S>> {
        let Ready { call, entry_only, .. } = self.get_mut();
        let stopped = ready!(call.poll_layers(*entry_only, cx)).err();
        let stop = stopped.and_then(|stopped| S::accept(call.unpack(stopped)));
        Poll::Ready(stop.map_or(Ok(()), Err))
    }
}

pin_project! {
    /// One attempt, under its timeout, its call's deadline and its run's cancellation.
    pub struct Attempt<'c, 'a, T, F, S> {
        #[pin]
        body: F,
        #[pin]
        timer: T,
        call: &'c mut Call<'a>,
        stops: PhantomData<fn() -> S>,
    }
}

impl<'c, 'a, T, F, S> Attempt<'c, 'a, T, F, S> {
    #[inline]
    pub(super) fn new(call: &'c mut Call<'a>, timer: T, body: F) -> Self {
        Attempt { body, timer, call, stops: PhantomData }
    }
}

/// How an attempt ends.
pub(super) type Ended<R, S> = Result<<R as ToolResult>::Ok, Failure<<R as ToolResult>::Err, S>>;

impl<T: Timer, F: Future<Output: ToolResult>, S: Stops> Future for Attempt<'_, '_, T, F, S> {
    type Output = Ended<F::Output, S>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        this.call.poll_ended(this.body, this.timer, cx)
    }
}

impl Call<'_> {
    /// Passes the layers outside an attempt or, with `entry_only`, those outside `before`.
    #[inline(never)]
    pub(super) fn poll_layers(
        &mut self,
        entry_only: bool,
        cx: &mut Context<'_>,
    ) -> Poll<Result<(), Stopped>> {
        match (!entry_only).then(|| self.refuse_at_once()).flatten() {
            Some(stopped) => Poll::Ready(Err(stopped)),
            None => self.poll_admission(entry_only, cx),
        }
    }

    #[inline(never)]
    fn poll_admission(
        &mut self,
        entry_only: bool,
        cx: &mut Context<'_>,
    ) -> Poll<Result<(), Stopped>> {
        if !entry_only && self.stage == Stage::New {
            self.admit_healthy();
        }
        if self.is_admitted() {
            return Poll::Ready(Ok(()));
        }
        ready!(self.full().poll_layers(entry_only, cx)).map_err(|stop| Stopped(Some(stop)))?;
        if !entry_only {
            self.stage = Stage::Admitted;
        }
        Poll::Ready(Ok(()))
    }

    #[inline(always)]
    pub(super) fn poll_attempt<F: Future>(
        &mut self,
        body: Pin<&mut F>,
        timer: Pin<&mut impl Timer>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<F::Output, Stopped>> {
        #[cfg(feature = "testing")]
        let held_up = match self.poll_injected(cx) {
            Poll::Ready(Some(stop)) => return Poll::Ready(Err(Stopped(Some(Box::new(stop))))),
            poll => poll.is_pending(),
        };
        #[cfg(not(feature = "testing"))]
        let held_up = false;
        if !held_up && let Poll::Ready(result) = self.within(timer.deadline(), || body.poll(cx)) {
            return Poll::Ready(Ok(result));
        }
        if self.is_alone() && self.spec.timeout_ms == 0 {
            return Poll::Pending;
        }
        match self.poll_cut(timer, cx) {
            Some(stop) => Poll::Ready(Err(Stopped(Some(stop)))),
            None => Poll::Pending,
        }
    }

    /// [`Call::poll_attempt`], in the terms of the loop.
    #[inline(always)]
    pub(super) fn poll_ended<F: Future<Output: ToolResult>, S: Stops>(
        &mut self,
        body: Pin<&mut F>,
        timer: Pin<&mut impl Timer>,
        cx: &mut Context<'_>,
    ) -> Poll<Ended<F::Output, S>> {
        match ready!(self.poll_attempt(body, timer, cx)) {
            Ok(result) => Poll::Ready(result.into_result().map_err(Failure::Own)),
            Err(stopped) => match S::accept(self.unpack(stopped)) {
                Some(stop) => Poll::Ready(Err(Failure::Stopped(stop))),
                None => Poll::Pending,
            },
        }
    }
}

impl Full<'_> {
    #[inline(never)]
    fn poll_layers(
        &mut self,
        entry_only: bool,
        cx: &mut Context<'_>,
    ) -> Poll<Result<(), Box<Stop>>> {
        loop {
            if let Some(wait) = &mut self.wait {
                let woke = ready!(wait.as_mut().poll(cx));
                self.wait = None;
                self.state.woke(woke)?;
            }
            self.wait = self.state.advance(&mut self.frame, entry_only)?;
            if self.wait.is_none() {
                return Poll::Ready(Ok(()));
            }
        }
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
