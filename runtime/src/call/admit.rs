//! The layers outside an attempt, in order: the run, the loop guard, the backoff, the deadline,
//! the breaker, a server's hint and the load limits.
//!
//! After any wait they are all asked again, so a call that has queued for a minute does not reach
//! a service whose breaker opened meanwhile.

use std::future::pending;
use std::time::Duration;

use super::Spec;
use super::state::State;
use crate::breaker::{Answer, refusal};
use crate::clock::Time;
use crate::fleet::backend::Ruling;
use crate::frame::{self, Frame};
use crate::keyed::Key;
use crate::limits::{Slot, Taken};
use crate::run::Claim;
use crate::stop::Cause;
use crate::wait::{Boxed, race};
use crate::{Permit, Stop};

/// Something to wait for before the layers are asked again.
pub(super) type Wait<'a> = Boxed<'a, Woke<'a>>;

/// What a wait ended with.
pub(super) enum Woke<'a> {
    At(Time),
    Slot(Slot<'a>),
    /// The call has its turn, or a hold that it cannot wait out ends then.
    Turn(Result<Taken, Time>),
    /// The fleet's turn comes then, or a hold has come between, or it would come too late.
    SharedTurn(Result<Option<Time>, Time>),
    /// What the fleet said to a probe.
    Ruling(Option<Ruling>),
    /// What shared budgets said to a step.
    Claim(Result<Claim, Stop>),
    /// The queue was full, or the deadline passed in it.
    NoRoom,
    /// The run was halted or cancelled.
    Interrupted,
}

type Step<'a> = Result<Option<Wait<'a>>, Stop>;

impl<'a> State<'a> {
    /// Starts an attempt, or says what to wait for, or refuses. With `entry_only` it stops short
    /// of the layers inside `before`.
    pub(super) fn advance(&mut self, frame: &mut Frame, entry_only: bool) -> Step<'a> {
        if let Some(wait) = self.claim_step() {
            return Ok(Some(wait));
        }
        let mut step = if self.entered {
            self.check_run(Duration::ZERO).map(|()| None)
        } else {
            self.enter(frame).map(|()| None)
        };
        if step.is_ok() && !entry_only {
            step = self.pass_layers();
        }
        if step.is_err() {
            self.give_turn_back();
        }
        if step.is_err() && self.spec.is(Spec::UNSTOPPABLE) {
            self.last_chance = true;
            step = Ok(None);
        }
        if matches!(step, Ok(None)) && !entry_only {
            self.start_attempt(frame);
        }
        step
    }

    pub(super) fn woke(&mut self, woke: Woke<'a>) -> Result<(), Stop> {
        match woke {
            Woke::At(time) => self.waited_until = time,
            Woke::Slot(slot) => self.slot = Some(slot),
            Woke::Turn(Ok(turn)) => self.turn = Some(turn),
            Woke::Turn(Err(until)) => {
                return Err(refusal(self.spec.name.clone(), Cause::HeldBack, until, self.now()));
            }
            Woke::SharedTurn(Ok(at)) => {
                (self.turn, self.has_shared_turn) = (at.and(self.turn), at.is_some());
                self.wake_at = at;
            }
            Woke::SharedTurn(Err(due)) => {
                return Err(refusal(self.spec.name.clone(), Cause::AtCapacity, due, self.now()));
            }
            Woke::Ruling(ruling) => self.permit.iter_mut().for_each(|permit| permit.ruled(ruling)),
            Woke::Claim(claim) => self.claim = Some(claim),
            Woke::NoRoom => return Err(self.stop(Cause::AtCapacity)),
            Woke::Interrupted => {}
        }
        Ok(())
    }

    /// Asks shared budgets for the call's step, before the run counts it.
    fn claim_step(&self) -> Option<Wait<'a>> {
        let unasked = !self.entered && self.claim.is_none();
        let run = self.run.as_ref().filter(|run| unasked && run.has_shared_budget())?;
        if !self.spec.is_step(Frame::current().flags) || self.check_run(Duration::ZERO).is_err() {
            return None;
        }
        let claim = run.clone().claim_step(self.spec.name.clone());
        Some(Box::pin(async { Woke::Claim(claim.await) }))
    }

    fn enter(&mut self, frame: &mut Frame) -> Result<(), Stop> {
        self.entered = true;
        #[cfg(feature = "testing")]
        if let Some(why) = crate::testing::hooks::mistake() {
            return Err(self.stop(Cause::Misconfigured { why }));
        }
        let outer = Frame::current();
        if outer.has(frame::STABLE_KEY) && !frame.has(frame::STABLE_KEY) {
            Frame::update(|outer| outer.ordinal += 1);
            frame.key = (Key::of(&(outer.key, outer.ordinal)).0 as u64).max(1);
            frame.flags |= frame::STABLE_KEY;
        }
        if let Some(run) = &self.run {
            let claim = self.claim.take().transpose()?;
            self.spec.admit_to(run, outer.flags)?;
            claim.into_iter().for_each(Claim::keep);
        }
        self.refusal.take().map_or(Ok(()), Err)
    }

    fn pass_layers(&mut self) -> Step<'a> {
        let now = self.now();
        if let Some(deadline) = self.spec.settings.deadline {
            self.deadline.get_or_insert(now + deadline);
        }
        if let Some(at) = self.wake_at.filter(|at| now < *at) {
            return Ok(Some(self.sleep_until(at)));
        }
        if now >= self.limit_on_call() {
            return Err(self.stop(Cause::OutOfTime));
        }

        let held_until = self.ask_breaker(now)?;
        if let Some(reply) = self.permit.as_mut().and_then(Permit::ask_fleet) {
            return Ok(Some(Box::pin(async { Woke::Ruling(reply.await.ok()) })));
        }
        let held_until = self.holds().map(|hold| hold.until()).fold(held_until, Time::max);
        if now < held_until {
            if !self.patience().lasts(held_until, now) {
                return Err(refusal(self.spec.name.clone(), Cause::HeldBack, held_until, now));
            }
            self.check_run(held_until.since(now))?;
            self.waited += held_until.since(now);
            // Turns that were saved up would all be used at the moment the hold ends.
            (self.turn, self.has_shared_turn) = (None, false);
            return Ok(Some(self.sleep_until(held_until)));
        }

        let wait = self.pass_limits(now)?;
        if let (None, 0, Some(retries)) = (&wait, self.report.attempts, &self.retries) {
            retries.count_call(now);
        }
        Ok(wait)
    }

    /// Asks the breaker, passing over models that are out. Gives the end of any hold.
    fn ask_breaker(&mut self, now: Time) -> Result<Time, Stop> {
        let Some(breaker) = self.breaker else { return Ok(Time::LONG_AGO) };
        if self.permit.is_none() && self.models.is_none() {
            self.permit =
                Some(Permit::new(breaker.circuit(self.key), self.spec.name.clone(), None));
        }
        loop {
            match self.permit.as_mut().map(|permit| permit.ask(now)) {
                Some(Answer::Go(_)) => return Ok(Time::LONG_AGO),
                Some(Answer::HeldUntil(until)) => return Ok(until),
                Some(Answer::RefusedUntil(until)) if self.models.is_none() => {
                    return Err(refusal(self.spec.name.clone(), Cause::CircuitOpen, until, now));
                }
                _ if self.take_model(now) => self.counters.start_afresh(),
                _ => return Err(self.all_models_out(now)),
            }
        }
    }

    /// The slot comes first, so that an attempt starts at the moment of its turn.
    fn pass_limits(&mut self, now: Time) -> Step<'a> {
        if let (Some(places), None) = (&self.places, &self.slot) {
            self.slot = places.try_take();
            if self.slot.is_none() {
                let slot = places.clone().take();
                return Ok(Some(self.queue(async { slot.await.map_or(Woke::NoRoom, Woke::Slot) })));
            }
        }
        self.turn = self.turn.or_else(|| self.turns.as_ref()?.try_take(now));
        let (Some(turns), None) = (&self.turns, self.turn) else {
            return Ok(self.pass_shared_limit(now));
        };
        let due = turns.estimate(now);
        if due >= self.limit_on_call() {
            return Err(refusal(self.spec.name.clone(), Cause::AtCapacity, due, now));
        }
        self.check_run(due.since(now))?;
        let turn = turns.clone().take(now, self.patience(), self.spec.timers());
        Ok(Some(self.queue(async { Woke::Turn(turn.await) })))
    }

    /// Follows the call's turn in this process.
    fn pass_shared_limit(&self, now: Time) -> Option<Wait<'a>> {
        let turns = self.turns.as_ref().filter(|_| !self.has_shared_turn)?;
        let turn = turns.take_shared(now, self.limit_on_call())?;
        Some(self.unless_interrupted(async { Woke::SharedTurn(turn.await) }))
    }

    fn sleep_until(&self, time: Time) -> Wait<'a> {
        let timers = self.spec.timers();
        self.unless_interrupted(async move {
            timers.sleep_until(time).await;
            Woke::At(time)
        })
    }

    /// Waits in a queue, but not past the deadline.
    fn queue(&self, served: impl Future<Output = Woke<'a>> + Send + Sync + 'a) -> Wait<'a> {
        let late = self.spec.timers().expire_at(self.limit_on_call());
        self.unless_interrupted(race(served, async {
            late.await;
            Woke::NoRoom
        }))
    }

    fn unless_interrupted(
        &self,
        wait: impl Future<Output = Woke<'a>> + Send + Sync + 'a,
    ) -> Wait<'a> {
        let interrupted = self.run.as_ref().map(|run| run.interrupted(true));
        Box::pin(race(wait, async {
            match interrupted {
                Some(interrupted) => interrupted.await,
                None => pending().await,
            }
            Woke::Interrupted
        }))
    }
}
