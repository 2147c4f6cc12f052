//! One call's dealings with a breaker.

use std::fmt;

use super::Circuit;
use super::health::{Admission, Answer, Notice, Outcome};
use crate::clock::Time;
use crate::fleet::backend::{Order, Reply, Ruling};
use crate::limits::hold_for;
use crate::name::Name;
use crate::{BreakerState, Fault, Kind};

/// Leave from a [`Breaker`](crate::Breaker) to make one call. Tell it how the call went.
///
/// Dropping it counts neither way, and frees a probe's slot.
#[must_use = "tell the permit how the call went"]
pub struct Permit<'a> {
    circuit: Circuit<'a>,
    tool: Name,
    admission: Option<Admission>,
    /// What is recorded if the call ends now.
    outcome: Outcome,
    /// The number under which this probe asked for the fleet's slot.
    lease: Option<u64>,
}

impl<'a> Permit<'a> {
    pub(crate) fn new(circuit: Circuit<'a>, tool: Name, admission: Option<Admission>) -> Self {
        Permit { circuit, tool, admission, outcome: Outcome::Neutral, lease: None }
    }

    /// The call succeeded.
    pub fn succeeded(mut self) {
        self.outcome = Outcome::Success;
    }

    /// The call failed. Only `quota_exhausted`, `unknown` and the transient kinds other than
    /// `conflict` count against the service. A server's hint holds back the breaker's callers.
    pub fn failed(mut self, fault: impl Into<Fault>) {
        self.attempt_failed(fault.into(), Time::now());
    }

    /// Asks to make an attempt.
    pub(crate) fn ask(&mut self, now: Time) -> Answer {
        self.circuit.catch_up();
        if self.circuit.is_forced() {
            return Answer::RefusedUntil(Time::NEVER);
        }
        let (answer, change) =
            self.circuit.health.ask(&self.circuit.breaker.rule, self.admission, now);
        if let Answer::Go(admission) = answer
            && self.admission.replace(admission) != Some(admission)
        {
            self.outcome = Outcome::Neutral;
            self.free_lease();
        }
        self.circuit.announce(Some(&self.tool), change);
        answer
    }

    /// Asks the fleet for its slot, if this is a probe that has not done so.
    pub(crate) fn ask_fleet(&mut self) -> Option<Reply<Ruling>> {
        let unasked = self.is_probe() && self.lease.is_none();
        let (backend, id) = self.circuit.shared().filter(|_| unasked)?;
        let lease = *self.lease.insert(rand::random::<u64>().max(1));
        let (cool_down, seen) = (self.circuit.breaker.rule.cool_down, self.circuit.health.seen());
        Some(backend.breaker(id, Order::Probe { cool_down, lease, seen }))
    }

    /// Hears the fleet's answer. Without one, the probe goes ahead on this process's own slot.
    pub(crate) fn ruled(&mut self, ruling: Option<Ruling>) {
        let Some(Ruling { done, record }) = ruling else { return };
        let Circuit { breaker, health, .. } = &self.circuit;
        let change = health.adopt(&breaker.rule, Notice::of(record), self.admission);
        self.circuit.announce(Some(&self.tool), change);
        self.admission = health.slot_at(record.version).filter(|_| done);
        self.lease = self.lease.filter(|_| done);
    }

    fn free_lease(&mut self) {
        if let Some(lease) = self.lease.take() {
            self.circuit.tell(Order::Free { lease });
        }
    }

    pub(crate) fn attempt_failed(&mut self, fault: Fault, now: Time) {
        if let Some(hold) = hold_for(fault) {
            self.circuit.health.hold(&self.circuit.breaker.rule, now + hold);
            self.circuit.tell(Order::Hold(hold));
        }
        self.outcome = match fault.kind() {
            // These say nothing of the service, so an earlier attempt's failure stands.
            kind if kind.is_wrapper() => self.outcome,
            Kind::Conflict => Outcome::Neutral,
            Kind::QuotaExhausted | Kind::Unknown => Outcome::Failure,
            kind if kind.is_transient() => Outcome::Failure,
            _ => Outcome::Neutral,
        };
        if self.is_probe() {
            self.settle();
            self.free_lease();
        }
    }

    pub(crate) fn is_probe(&self) -> bool {
        self.admission.is_some_and(|admission| admission.lease.is_some())
    }

    pub(crate) fn is_open(&self, now: Time) -> bool {
        self.circuit.refusal(now).is_some()
    }

    pub(crate) fn held_until(&self) -> Time {
        self.circuit.health.held_until()
    }

    fn settle(&mut self) {
        let Some(admission) = self.admission.take() else { return };
        self.circuit.catch_up();
        let Circuit { breaker, health, .. } = &self.circuit;
        if self.outcome == Outcome::Failure || health.is_unsettled() {
            let change = health.settle(&breaker.rule, admission, self.outcome, Time::now);
            self.circuit.announce(Some(&self.tool), change);
            let cool_down = breaker.rule.cool_down;
            match (change, self.lease.take_if(|_| change.is_some())) {
                (Some(BreakerState::Closed), _) => self.circuit.tell(Order::Close),
                (Some(_), lease) => self.circuit.tell(Order::Open { cool_down, lease }),
                (None, _) => {}
            }
        }
    }
}

impl Drop for Permit<'_> {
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
