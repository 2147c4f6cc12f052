//! What a call can do without a state: one healthy attempt, or an open breaker's refusal.
//!
//! These are short cuts only. Whenever one does not apply, the state's layers decide. The branches
//! that leave them are marked cold, so that a healthy call runs straight through.

use std::hint::cold_path;

use resilient_tools_policies::Row;
use tracing::Level;

use super::{Call, Spec, Stage, attempt_flags, tell_outer_call};
use crate::breaker::{Admission, refusal};
use crate::clock::Time;
use crate::frame::{self, Frame, Mark};
use crate::report::is_traced;
use crate::stop::Cause;
use crate::{Action, Permit, Stop, event, guard, run};

/// A [`Stop`] in one word, so that what an attempt gives is no larger for it. `None` is the refusal
/// in [`Stage::Refused`], which needs no allocation.
pub struct Stopped(pub(super) Option<Box<Stop>>);

impl Call<'_> {
    /// Admits the first attempt if that takes nothing but a look at the breaker and a step of the
    /// run. Ahead of the loop, the compiler knows the spec here.
    #[inline(always)]
    pub fn admit_healthy(&mut self) {
        let (spec, outer) = (self.spec, Mark::current());
        if !self.is_plain(Level::INFO) {
            return cold_path();
        }
        let Some(epoch) = self.breaker.map_or(Some(0), |breaker| breaker.plain().clear_epoch())
        else {
            return cold_path();
        };
        if !outer.asks_nothing() {
            cold_path();
            if !self.admit_in_run(outer) {
                return;
            }
        }
        let mark = Mark::first_attempt(attempt_flags(spec, outer.flags()), spec.timeout_ms);
        self.stage = Stage::Light { epoch, mark };
        if spec.is(Spec::WRITE) && !spec.is(Spec::IDEMPOTENT) && outer.is_first_attempt() {
            Frame::update(|outer| outer.flags |= frame::WROTE);
        }
    }

    /// Has the run count the call, if that is all that is asked around it. The state that a run's
    /// cancellation needs can wait until the attempt does.
    #[inline(never)]
    fn admit_in_run(&mut self, outer: Mark) -> bool {
        let admit = |run: &run::Run| {
            let is_simple = outer.asks_only_run() && !run.is_observed() && !run.has_shared_budget();
            is_simple.then(|| self.spec.admit_to(run, outer.flags()))
        };
        match run::with_current(admit).flatten() {
            Some(Ok(())) => return true,
            Some(Err(stop)) => self.state().claim = Some(Err(stop)),
            None => {}
        }
        false
    }

    /// Takes an open breaker's refusal, if making it needs no state.
    #[inline]
    pub(super) fn refuse_at_once(&mut self) -> Option<Stopped> {
        let is_plain = || self.is_plain(Level::WARN) && Mark::current().asks_nothing();
        let health = self.breaker.filter(|_| is_plain())?.plain();
        let now = health.clear_epoch().is_none().then(Time::now)?;
        self.stage = Stage::Refused { until: health.refusal(now)?, now };
        Some(Stopped(None))
    }

    /// The whole of a stop that this call has just given.
    #[inline(always)]
    pub(super) fn unpack(&self, Stopped(stop): Stopped) -> Stop {
        match (stop, self.stage) {
            (Some(stop), _) => *stop,
            (None, Stage::Refused { until, now }) => {
                refusal(self.spec.name.clone(), Cause::CircuitOpen, until, now)
            }
            (None, _) => Stop::new(self.spec.name.clone(), Cause::CircuitOpen),
        }
    }

    /// Whether an open breaker's refusal with this row just ends the call. Refusals come by the
    /// thousand in an outage, and one that nobody hears of and that the table only returns needs no
    /// state. The call around it has nothing to be told.
    #[inline]
    pub(super) fn ends_unheard(&self, row: Row<'_>) -> bool {
        self.full.is_none() && row.steps.iter().all(|step| matches!(step.action(), Action::Fail))
    }

    /// Whether the call has no state, and neither its options nor a listener call for one.
    #[inline(always)]
    fn is_plain(&self, traced_at: Level) -> bool {
        #[cfg(feature = "testing")]
        if crate::testing::hooks::is_faulty() {
            return false;
        }
        self.full.is_none()
            && self.spec.settings.deadline.is_none()
            && !event::listening()
            && !is_traced(traced_at)
    }

    /// Whether an attempt has been let in with no state.
    #[inline(always)]
    pub(super) fn is_light(&self) -> bool {
        self.is_light_without(0)
    }

    /// Whether the attempt at hand has no state, and is in no run.
    #[inline(always)]
    pub(super) fn is_alone(&self) -> bool {
        self.is_light_without(frame::IN_RUN)
    }

    #[inline(always)]
    fn is_light_without(&self, flags: u8) -> bool {
        matches!(self.stage, Stage::Light { mark, .. } if mark.flags() & flags == 0)
    }

    /// Ends the call with an `Ok`.
    #[inline(always)]
    pub fn succeeded(&mut self) {
        // A `write` has one of the last two.
        if !self.is_light_without(frame::IN_RUN | frame::WROTE | frame::REPEATABLE)
            || self.breaker.is_some_and(|breaker| breaker.plain().is_unsettled())
        {
            cold_path();
            self.record_success();
        }
    }

    #[inline(never)]
    fn record_success(&mut self) {
        tell_outer_call(None, false);
        if self.spec.is(Spec::WRITE) && !self.frame().has(frame::GUARDED) {
            guard::progress();
        }
        let Stage::Light { epoch, .. } = self.stage else { return self.state().succeeded() };
        if let Some(breaker) = self.breaker.filter(|breaker| breaker.plain().is_unsettled()) {
            let admission = Some(Admission { epoch, lease: None });
            Permit::new(breaker.circuit(None), self.spec.name.clone(), admission).succeeded();
        }
        run::with_current(|run| run.succeeded(self.spec.id()));
    }
}
