//! What follows a failure: the facts that the engine needs, and carrying its verdict out.

use std::mem::take;
use std::time::Duration;

use resilient_tools_policies::Row;

use super::state::State;
use super::{Spec, tell_outer_call};
use crate::clock::Time;
use crate::engine::{Situation, Verdict};
use crate::frame::{self, Frame};
use crate::limits::hold_for;
use crate::report::{Advice, advise};
use crate::stop::Cause;
use crate::{Action, Fault, GiveUp, Kind, Permit, Stop, What};

/// Where a failure came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    Attempt,
    Breaker,
    /// Any other layer.
    Refusal,
}

impl Origin {
    #[inline]
    pub(super) fn of(stop: &Stop) -> Origin {
        match stop.cause() {
            Cause::TimedOut { .. } => Origin::Attempt,
            #[cfg(feature = "testing")]
            Cause::Injected { .. } => Origin::Attempt,
            Cause::CircuitOpen | Cause::AllModelsOut => Origin::Breaker,
            _ => Origin::Refusal,
        }
    }
}

/// What the loop does next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Next {
    Again,
    Reduce,
    Fallback,
    End,
}

/// The latest failure.
#[derive(Clone, Copy)]
pub(super) struct Failed<'a> {
    fault: Fault,
    row: Row<'a>,
    origin: Origin,
    was_probe: bool,
    /// The arguments could not be shrunk any further.
    freed_nothing: bool,
}

impl<'a> State<'a> {
    pub(super) fn failed(
        &mut self,
        fault: Fault,
        mut row: Row<'a>,
        origin: Origin,
        frame: &Frame,
    ) -> Next {
        self.slot = None;
        let was_probe = self.permit.as_ref().is_some_and(Permit::is_probe);
        if origin == Origin::Attempt {
            self.attempt_failed(fault);
        }
        // A breaker that opened during a wait spends the retry step, and that step's row goes on.
        if let (Origin::Breaker, Some(last)) = (origin, self.last) {
            row = last.row;
        }
        self.recover(Failed { fault, row, origin, was_probe, freed_nothing: false }, frame)
    }

    /// Tells the breaker of a failed attempt, and holds other callers back if the server asks.
    pub(super) fn attempt_failed(&mut self, fault: Fault) {
        let now = self.now();
        if let Some(permit) = &mut self.permit {
            permit.attempt_failed(fault, now);
        }
        if let Some(hold) = hold_for(fault) {
            self.holds().for_each(|held| held.extend(now + hold));
            if let (Some(turns), None) = (&self.turns, &self.models) {
                turns.hold_shared(hold);
            }
        }
    }

    pub(super) fn reduced(&mut self, freed: bool, frame: &Frame) -> Next {
        let Some(last) = self.last else { return Next::End };
        if freed {
            self.report.recovering(last.fault.kind(), Action::ReduceContext, Duration::ZERO);
            return Next::Again;
        }
        self.recover(Failed { freed_nothing: true, ..last }, frame)
    }

    pub(super) fn last_kind(&self) -> Option<Kind> {
        self.last.map(|last| last.fault.kind())
    }

    pub(super) fn last_attempt_kind(&self) -> Option<Kind> {
        self.last.filter(|last| last.origin == Origin::Attempt).map(|last| last.fault.kind())
    }

    pub(super) fn recover(&mut self, failed: Failed<'a>, frame: &Frame) -> Next {
        self.last = Some(failed);
        let (kind, now) = (failed.fault.kind(), self.now());
        let handled_inside = failed.origin == Origin::Attempt && frame.spent == Some(kind);
        let escalated_inside = handled_inside && frame.has(frame::ESCALATED);
        let wrote = frame.wrote_once_only();

        let mut counters = take(&mut self.counters);
        let mut facts = Facts { state: self, failed, now, handled_inside, escalated_inside, wrote };
        let verdict = counters.decide(failed.row, &mut facts);
        self.counters = counters;
        #[cfg(feature = "plan")]
        self.verdict.replace(verdict);

        let Verdict { action, wait, .. } = verdict;
        match action {
            Action::ReduceContext => Next::Reduce,
            _ if action.is_retry() || action == Action::SwitchModel => {
                self.waited = wait;
                self.wake_at = (!wait.is_zero()).then(|| now + wait);
                self.report.recovering(kind, action, wait);
                Next::Again
            }
            _ => {
                // The calls around this one make up for retries that their own limit left no time for.
                let had_no_time = verdict.spent == Some(GiveUp::Deadline)
                    && self.report.attempts == 1
                    && self.limit_on_call() == self.outer_limit;
                let spent = failed.origin == Origin::Attempt && verdict.spent.is_some();
                let escalated =
                    escalated_inside || matches!(action, Action::Handoff | Action::Terminate);
                let dealt_with = spent && !had_no_time || handled_inside || escalated;
                tell_outer_call(dealt_with.then_some(kind), escalated);
                if self.spec.is(Spec::PLAN_STEP) { Next::End } else { self.end(failed, verdict) }
            }
        }
    }

    pub(super) fn end(
        &mut self,
        failed: Failed<'a>,
        Verdict { action, spent, .. }: Verdict,
    ) -> Next {
        let kind = failed.fault.kind();
        self.permit = None;
        if kind == Kind::Unknown && spent.is_none() && self.spec.is(Spec::RETRIES) {
            advise(&self.spec.name, self.spec.id(), Advice::UnknownError);
        }
        if action == Action::Fallback {
            self.report.recovering(kind, action, Duration::ZERO);
            return Next::Fallback;
        }
        let what = match failed.origin {
            Origin::Attempt => What::GaveUp(spent.unwrap_or(GiveUp::Policy)),
            Origin::Breaker | Origin::Refusal => What::Refused,
        };
        self.report.end(what, Some(kind), Some(action));
        if let Some(run) = &self.run {
            run.decided(&self.spec.name, kind, action);
        }
        Next::End
    }

    pub(super) fn has_attempts_left(&self) -> bool {
        self.spec.settings.attempts.is_none_or(|most| self.report.attempts < most)
    }
}

/// One failure of one call, as the engine sees it.
struct Facts<'s, 'a> {
    state: &'s mut State<'a>,
    failed: Failed<'a>,
    now: Time,
    /// The last call inside the attempt ended on this kind, with its retries spent or escalating.
    handled_inside: bool,
    escalated_inside: bool,
    wrote: bool,
}

fn unless(refused: bool, reason: GiveUp) -> Result<(), GiveUp> {
    if refused { Err(reason) } else { Ok(()) }
}

impl Situation for Facts<'_, '_> {
    fn may_run_again(&self) -> Result<(), GiveUp> {
        let state = &*self.state;
        unless(self.failed.origin != Origin::Attempt, GiveUp::Policy)?;
        unless(self.escalated_inside, GiveUp::Nested)?;
        unless(self.wrote, GiveUp::Write)?;
        unless(!state.has_attempts_left(), GiveUp::Attempts)?;
        unless(self.now >= state.limit_on_call(), GiveUp::Deadline)?;
        unless(state.last_chance || state.check_run(Duration::ZERO).is_err(), GiveUp::Run)
    }

    fn hint(&self) -> (Duration, Duration) {
        let own = self.failed.fault.retry_after().unwrap_or_default();
        (own.max(self.state.held_until().since(self.now)), self.state.spec.settings.longest_hint())
    }

    fn take_retry(&mut self, wait: Duration) -> Result<(), GiveUp> {
        let (state, now) = (&*self.state, self.now);
        let open = state.permit.as_ref().is_some_and(|permit| permit.is_open(now));
        unless(!self.failed.fault.allows_retry(), GiveUp::ServerHint)?;
        unless(self.handled_inside && !state.spec.is(Spec::RETRY_NESTED), GiveUp::Nested)?;
        unless(self.failed.was_probe || open, GiveUp::Breaker)?;
        // The retry also needs its turn under a rate limit.
        let turn = state.turns.as_ref().map_or(now, |turns| turns.estimate(now));
        let wait = wait.max(turn.since(now));
        unless(now + wait >= state.limit_on_call(), GiveUp::Deadline)?;
        unless(state.check_run(wait).is_err(), GiveUp::Run)?;
        let in_budget = state.retries.as_ref().is_none_or(|budget| budget.take_retry(now));
        unless(!in_budget, GiveUp::RetryBudget)
    }

    fn take_next_model(&mut self) -> bool {
        self.state.take_model(self.now)
    }

    fn has_models(&self) -> bool {
        self.state.models.is_some()
    }

    fn take_replan(&mut self, row: u16, times: u32) -> bool {
        let Some(run) = &self.state.run else { return true };
        let tool = self.state.spec.id();
        let left = run.replans(tool, row) < times;
        if left {
            run.replanned(tool, row);
        }
        left
    }

    fn can_reduce(&self) -> bool {
        // With the breaker open, the smaller request would only be refused.
        let open = self.state.permit.as_ref().is_some_and(|permit| permit.is_open(self.now));
        self.state.spec.is(Spec::REDUCES) && !self.failed.freed_nothing && !open
    }

    fn can_fall_back(&self) -> bool {
        self.state.spec.is(Spec::FALLBACK) && !self.escalated_inside
    }
}
