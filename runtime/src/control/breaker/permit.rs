//! One call's dealings with a breaker.

use std::fmt;

use super::health::{Admission, CallOutcome, StateChange};
use crate::base::{Time, random};
use crate::control::{BreakerAnswer, Circuit, hold_for};
use crate::event::Subject;
use crate::fleet::FleetNotice;
use crate::fleet::backend::{Order, Reply, Ruling};
use crate::types::{BreakerState, Fault, Kind};

/// Permission from a [`Breaker`](crate::Breaker) to make one call. Tell it how the call went.
///
/// Dropping it counts as neither a success nor a failure. If it was for the one trial call after a
/// cool-down, another caller may then make that.
///
/// ```
/// use resilient_tools::{Kind, breaker};
///
/// let breaker = breaker!("1/30s");
/// breaker.admit()?.succeeded();
/// breaker.admit()?.failed(Kind::Network);
/// assert_eq!(breaker.admit().unwrap_err().kind(), Kind::CircuitOpen);
/// # Ok::<(), resilient_tools::Stop>(())
/// ```
#[must_use = "tell the permit how the call went"]
pub struct Permit<'a> {
    circuit: Circuit<'a>,
    subject: Subject,
    admission: Option<Admission>,
    /// What is recorded if the call ends now.
    outcome: CallOutcome,
    /// The number under which this probe asked for the fleet's slot.
    lease: Option<u64>,
}

impl<'a> Permit<'a> {
    #[inline]
    pub(crate) fn new(circuit: Circuit<'a>, subject: Subject) -> Self {
        Permit { circuit, subject, admission: None, outcome: CallOutcome::Neutral, lease: None }
    }

    /// The call succeeded.
    pub fn succeeded(mut self) {
        self.attempt_succeeded();
    }

    /// The call failed. Only `quota_exhausted`, `unknown` and the transient kinds other than
    /// `conflict` count against the service. A server's hint makes all the breaker's callers wait.
    pub fn failed(mut self, fault: impl Into<Fault>) {
        self.attempt_failed(fault.into(), Time::now());
    }

    /// Asks to make an attempt. A healthy breaker does not need the time.
    #[inline]
    pub(crate) fn ask(&mut self, now: impl FnOnce() -> Time) -> BreakerAnswer {
        if self.circuit.is_forced() {
            return BreakerAnswer::RefusedUntil(Time::NEVER);
        }
        let rule = || self.circuit.core.rule();
        let (answer, change) = self.circuit.health().ask(rule, self.admission, now);
        if let BreakerAnswer::Go(admission) = answer
            && self.admission.replace(admission) != Some(admission)
        {
            self.outcome = CallOutcome::Neutral;
            self.free_lease();
        }
        self.announce(change);
        answer
    }

    /// Asks the fleet for its slot, if this is a probe that has not done so.
    pub(crate) fn ask_fleet(&mut self) -> Option<Reply<Ruling>> {
        let unasked = self.is_probe() && self.lease.is_none();
        let (backend, id) = self.circuit.shared().filter(|_| unasked)?;
        let lease = *self.lease.insert(random::unique().max(1));
        let (cool_down, seen) = (self.circuit.core.rule().cool_down, self.circuit.health().seen());
        Some(backend.breaker(id, Order::Probe { cool_down, lease, seen }))
    }

    /// Hears the fleet's answer. Without one, the probe goes ahead on this process's own slot.
    pub(crate) fn ruled(&mut self, ruling: Option<Ruling>) {
        let Some(Ruling { done, record }) = ruling else { return };
        let health = self.circuit.health();
        let change =
            health.adopt(&self.circuit.core.rule(), FleetNotice::of(record), self.admission);
        self.announce(change);
        self.admission = health.slot_at(record.version).filter(|_| done);
        self.lease = self.lease.filter(|_| done);
    }

    #[inline]
    fn announce(&self, change: StateChange) {
        if let Some(state) = change {
            self.circuit.changed(&self.subject, state);
        }
    }

    #[inline]
    fn free_lease(&mut self) {
        if let Some(lease) = self.lease.take() {
            self.circuit.tell(Order::Free { lease });
        }
    }

    #[inline]
    pub(crate) fn attempt_succeeded(&mut self) {
        self.outcome = CallOutcome::Success;
    }

    /// The attempt goes on as a stream, so the failures before it no longer stand for the call.
    pub(crate) fn attempt_streams(&mut self) {
        self.outcome = CallOutcome::Neutral;
    }

    pub(crate) fn attempt_failed(&mut self, fault: Fault, now: Time) {
        if !self.circuit.core.counts_failures() {
            return;
        }
        if let Some(hold) = hold_for(fault) {
            self.circuit.health().hold(&self.circuit.core.rule(), now + hold);
            self.circuit.tell(Order::Hold(hold));
        }
        self.outcome = match fault.kind() {
            // These say nothing of the service, so an earlier attempt's failure stands.
            kind if kind.is_wrapper() => self.outcome,
            Kind::Conflict => CallOutcome::Neutral,
            Kind::QuotaExhausted | Kind::Unknown => CallOutcome::Failure,
            kind if kind.is_transient() => CallOutcome::Failure,
            _ => CallOutcome::Neutral,
        };
    }

    /// Gives a probe's outcome to the breaker now, and not when the call ends.
    pub(crate) fn end_probe(&mut self) {
        if self.is_probe() {
            self.settle();
            self.free_lease();
        }
    }

    /// Whether the breaker is closed and holds nobody back.
    pub(crate) fn is_clear(&self) -> bool {
        !self.circuit.is_forced() && self.circuit.health().clear_epoch().is_some()
    }

    pub(crate) fn is_probe(&self) -> bool {
        self.admission.is_some_and(|admission| admission.lease.is_some())
    }

    /// Whether the breaker is half open for this call alone.
    pub(crate) fn is_probing(&self) -> bool {
        self.is_probe() && !self.circuit.is_forced()
    }

    pub(crate) fn is_open(&self, now: Time) -> bool {
        self.circuit.refusal(now).is_some()
    }

    pub(crate) fn held_until(&self) -> Time {
        self.circuit.health().held_until()
    }

    #[inline]
    fn settle(&mut self) {
        let Some(admission) = self.admission.take() else { return };
        self.circuit.catch_up();
        if self.outcome == CallOutcome::Failure || self.circuit.health().is_unsettled() {
            self.record(admission);
        }
    }

    fn record(&mut self, admission: Admission) {
        let rule = self.circuit.core.rule();
        let change = self.circuit.health().settle(&rule, admission, self.outcome, Time::now);
        self.announce(change);
        match (change, self.lease.take_if(|_| change.is_some())) {
            (Some(BreakerState::Closed), _) => self.circuit.tell(Order::Close),
            (Some(_), lease) => self.circuit.tell(Order::Open { cool_down: rule.cool_down, lease }),
            (None, _) => {}
        }
    }
}

impl Drop for Permit<'_> {
    #[inline]
    fn drop(&mut self) {
        self.settle();
        self.free_lease();
    }
}

impl fmt::Debug for Permit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Permit").field("probe", &self.is_probe()).finish_non_exhaustive()
    }
}
