//! Cutting an attempt short: by its timeout, its call's deadline or its run's cancellation.
//!
//! None of it starts until the attempt first has to wait, so a body that is ready at once reads no
//! clock.

use std::pin::{Pin, pin};
use std::task::Context;

use tokio::task::coop;
use tokio::time::{Instant, Sleep, sleep_until};

use super::state::State;
use super::{Call, Spec};
use crate::clock::Time;
use crate::stop::Cause;
use crate::{Stop, frame};

/// Where an attempt keeps its timer.
pub trait Timer {
    /// When it fires, if it has been started.
    fn deadline(&self) -> Option<Instant>;
    /// The timer, which is first set for `deadline` if need be.
    fn start(
        self: Pin<&mut Self>,
        deadline: impl FnOnce() -> Option<Instant>,
    ) -> Option<Pin<&mut Sleep>>;
}

/// For a tool with a `timeout` or a `deadline`. Any other has `()`.
type InlineTimer = Option<Sleep>;

/// For calls whose settings are known only at run time, and for hedges.
pub(crate) type BoxedTimer = Option<Pin<Box<Sleep>>>;

/// Whether a tool has a time limit, which with a named policy only the compiler knows.
pub struct Timed<const IS_TIMED: bool>;

impl Timed<true> {
    /// The tool's timer. As a constant, all of its bytes would be copied.
    #[inline(always)]
    #[must_use]
    pub fn timer() -> InlineTimer {
        None
    }
}

impl Timed<false> {
    /// The tool's timer.
    #[inline(always)]
    pub fn timer() {}
}

impl Timer for () {
    #[inline(always)]
    fn deadline(&self) -> Option<Instant> {
        None
    }

    fn start(self: Pin<&mut Self>, _: impl FnOnce() -> Option<Instant>) -> Option<Pin<&mut Sleep>> {
        None
    }
}

impl Timer for InlineTimer {
    #[inline(always)]
    fn deadline(&self) -> Option<Instant> {
        self.as_ref().map(Sleep::deadline)
    }

    #[inline]
    fn start(
        mut self: Pin<&mut Self>,
        deadline: impl FnOnce() -> Option<Instant>,
    ) -> Option<Pin<&mut Sleep>> {
        if self.is_none() {
            self.set(Some(sleep_until(deadline()?)));
        }
        self.as_pin_mut()
    }
}

impl Timer for BoxedTimer {
    #[inline(always)]
    fn deadline(&self) -> Option<Instant> {
        self.as_deref().map(Sleep::deadline)
    }

    #[inline]
    fn start(
        self: Pin<&mut Self>,
        deadline: impl FnOnce() -> Option<Instant>,
    ) -> Option<Pin<&mut Sleep>> {
        let timer = self.get_mut();
        if timer.is_none() {
            *timer = Some(Box::pin(sleep_until(deadline()?)));
        }
        timer.as_mut().map(Pin::as_mut)
    }
}

impl Call<'_> {
    /// Whether the attempt, which is waiting, is to be cut short. The limit of an outer call is
    /// left to that call, which can then tell its own timeout from a failure in here.
    #[inline(never)]
    pub(super) fn poll_cut(
        &mut self,
        timer: Pin<&mut impl Timer>,
        cx: &mut Context<'_>,
    ) -> Option<Box<Stop>> {
        if !self.is_alone()
            && let Some(stop) = self.state().poll_cancelled(cx)
        {
            return Some(stop);
        }
        let deadline = self.full.as_ref().and_then(|full| full.state.deadline);
        let timeout = self.spec.timeout();
        let sleep =
            timer.start(|| match (timeout.map(|limit| Instant::now() + limit), deadline) {
                (Some(timeout), Some(deadline)) => Some(timeout.min(deadline.instant())),
                (timeout, deadline) => timeout.or(deadline.map(Time::instant)),
            })?;
        // A body that always uses up the task's turn must not keep its own timer from firing.
        let poll = match coop::has_budget_remaining() {
            true => sleep.poll(cx),
            false => pin!(coop::unconstrained(sleep)).poll(cx),
        };
        poll.is_ready().then(|| self.timed_out())
    }

    #[cold]
    fn timed_out(&mut self) -> Box<Stop> {
        // The attempt failed by this call's limit, whatever the calls inside it last did.
        let (state, frame) = self.state_and_frame();
        frame.spent = None;
        let write = frame.has(frame::WROTE) || state.spec.is(Spec::WRITE);
        Box::new(state.stop(Cause::TimedOut { write }))
    }
}

impl State<'_> {
    #[inline(never)]
    fn poll_cancelled(&mut self, cx: &mut Context<'_>) -> Option<Box<Stop>> {
        let run = self.run.as_ref().filter(|_| !self.spec.is(Spec::UNSTOPPABLE))?;
        let cancelled = self.cancelled.get_or_insert_with(|| Box::pin(run.interrupted(false)));
        cancelled.as_mut().poll(cx).is_ready().then(|| {
            self.cancelled = None;
            Box::new(self.stop(Cause::Cancelled))
        })
    }
}
