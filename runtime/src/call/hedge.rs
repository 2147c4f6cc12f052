//! A second attempt beside a slow one.

use std::mem::swap;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use pin_project_lite::pin_project;

use super::failure::{Failure, Stops, ToolResult};
use super::futures::Ended;
use super::timer::BoxedTimer;
use super::{Call, state::State};
use crate::clock::Time;
use crate::frame::{self, Frame};
use crate::limits::{Slot, Turns};
use crate::{Classify, Fault, Kind, Permit, attempt};

pin_project! {
    /// An attempt and, after a delay, a second one. The first success wins and the other attempt
    /// is dropped. If both fail, the later failure stands.
    pub struct Hedged<'c, 'a, M, C, F, S> {
        #[pin]
        first: Option<F>,
        #[pin]
        second: Option<F>,
        make: M,
        classify: C,
        call: &'c mut Call<'a>,
        first_timer: BoxedTimer,
        lane: Option<Lane<'a>>,
        delay: Delay,
        stops: std::marker::PhantomData<fn() -> S>,
    }
}

enum Delay {
    NotStarted(Duration),
    Running(Pin<Box<tokio::time::Sleep>>),
    Over,
}

/// What the second attempt has of its own.
struct Lane<'a> {
    frame: Frame,
    timer: BoxedTimer,
    _slot: Option<Slot<'a>>,
}

impl<'a> Call<'a> {
    /// Runs an async attempt that was admitted, and a second one if it is slow.
    pub fn hedged<S, F, M, C>(
        &mut self,
        delay: Duration,
        make: M,
        classify: C,
    ) -> Hedged<'_, 'a, M, C, F, S>
    where
        M: Fn() -> F,
        F: Future<Output: ToolResult>,
        C: Fn(&<F::Output as ToolResult>::Err) -> Fault,
    {
        Hedged {
            first: Some(make()),
            second: None,
            make,
            classify,
            call: self,
            first_timer: None,
            lane: None,
            delay: Delay::NotStarted(delay),
            stops: std::marker::PhantomData,
        }
    }

    /// Admits the second attempt, if every layer lets it through at once.
    fn start_hedge(&mut self) -> Option<Lane<'a>> {
        let (state, first) = self.state_and_frame();
        if first.wrote_once_only() {
            return None;
        }
        let slot = state.admit_hedge()?;
        attempt::serial(first);
        let mut frame = *first;
        state.start_attempt(&mut frame);
        state.report.hedged();
        Some(Lane { frame, timer: None, _slot: slot })
    }
}

impl<'a> State<'a> {
    fn admit_hedge(&mut self) -> Option<Option<Slot<'a>>> {
        let now = self.now();
        let ailing = |permit: &Permit<'_>| permit.is_probe() || permit.is_open(now);
        if !self.has_attempts_left()
            || self.permit.as_ref().is_some_and(ailing)
            || now < self.held_until()
            || now >= self.limit_on_call()
            || self.check_run(Duration::ZERO).is_err()
        {
            return None;
        }
        let slot = match &self.places {
            Some(places) => Some(places.try_take()?),
            None => None,
        };
        if let Some(turns) = &self.turns {
            self.turn = Some(turns.try_take(now)?);
        }
        if self.retries.as_ref().is_some_and(|budget| !budget.take_retry(now)) {
            self.give_turn_back();
            return None;
        }
        self.turns.iter().for_each(Turns::owe_shared);
        Some(slot)
    }
}

impl Delay {
    /// True once, when the delay ends.
    fn ends(&mut self, cx: &mut Context<'_>) -> bool {
        if let Delay::NotStarted(delay) = *self {
            let end = (Time::now() + delay).instant();
            *self = Delay::Running(Box::pin(tokio::time::sleep_until(end)));
        }
        let Delay::Running(sleep) = self else { return false };
        let ended = sleep.as_mut().poll(cx).is_ready();
        if ended {
            *self = Delay::Over;
        }
        ended
    }
}

impl<M, C, F, S: Stops> Future for Hedged<'_, '_, M, C, F, S>
where
    M: Fn() -> F,
    F: Future<Output: ToolResult>,
    C: Fn(&<F::Output as ToolResult>::Err) -> Fault,
{
    type Output = Ended<F::Output, S>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        let classify = &*this.classify;
        // A failure that the call outlives never reaches the policy, but its hint still counts.
        let is_final = |ended: &Self::Output, alone: bool, call: &mut Call<'_>| {
            let fault = match ended {
                Err(Failure::Own(error) | Failure::Refused(error)) if !alone => classify(error),
                Err(Failure::Stopped(stop)) if !alone => stop.get().classify(),
                _ => return true,
            };
            let ends = fault.kind().is_security() || fault.kind() == Kind::Cancelled;
            if !ends {
                call.state().attempt_failed(fault);
            }
            ends
        };

        if let Some(first) = this.first.as_mut().as_pin_mut() {
            match this.call.poll_ended(first, Pin::new(this.first_timer), cx) {
                Poll::Ready(ended) if is_final(&ended, this.second.is_none(), this.call) => {
                    return Poll::Ready(ended);
                }
                Poll::Ready(_) => {
                    this.first.set(None);
                    this.call.state().slot = None;
                }
                Poll::Pending if this.delay.ends(cx) => {
                    *this.lane = this.call.start_hedge();
                    this.second.set(this.lane.is_some().then(&*this.make));
                }
                Poll::Pending => {}
            }
        }

        let (Some(second), Some(lane)) = (this.second.as_mut().as_pin_mut(), &mut *this.lane)
        else {
            return Poll::Pending;
        };
        swap(this.call.state_and_frame().1, &mut lane.frame);
        let poll = this.call.poll_ended(second, Pin::new(&mut lane.timer), cx);
        // What either attempt wrote counts for both.
        let (_, own) = this.call.state_and_frame();
        let wrote = (own.flags | lane.frame.flags) & frame::WROTE;
        own.flags |= wrote;
        lane.frame.flags |= wrote;
        if matches!(&poll, Poll::Ready(ended) if is_final(ended, this.first.is_none(), this.call)) {
            return poll;
        }
        swap(this.call.state_and_frame().1, &mut lane.frame);
        if poll.is_ready() {
            this.second.set(None);
            *this.lane = None;
        }
        Poll::Pending
    }
}
