//! One call's dealings with a breaker.

use std::fmt;

use super::Circuit;
use super::health::{Admission, Answer, Outcome};
use crate::clock::Time;
use crate::limits::hold_for;
use crate::name::Name;
use crate::{Fault, Kind};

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
}

impl<'a> Permit<'a> {
    pub(crate) fn new(circuit: Circuit<'a>, tool: Name, admission: Option<Admission>) -> Self {
        Permit { circuit, tool, admission, outcome: Outcome::Neutral }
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
        if self.circuit.is_forced() {
            return Answer::RefusedUntil(Time::NEVER);
        }
        let (answer, change) =
            self.circuit.health.ask(&self.circuit.breaker.rule, self.admission, now);
        if let Answer::Go(admission) = answer
            && self.admission.replace(admission) != Some(admission)
        {
            self.outcome = Outcome::Neutral;
        }
        self.circuit.announce(Some(&self.tool), change);
        answer
    }

    pub(crate) fn attempt_failed(&mut self, fault: Fault, now: Time) {
        if let Some(hold) = hold_for(fault) {
            self.circuit.health.hold(&self.circuit.breaker.rule, now + hold);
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
        let Circuit { breaker, health } = &self.circuit;
        if self.outcome == Outcome::Failure || health.is_unsettled() {
            let change = health.settle(&breaker.rule, admission, self.outcome, Time::now);
            self.circuit.announce(Some(&self.tool), change);
        }
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.settle();
    }
}

impl fmt::Debug for Permit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Permit").field("probe", &self.is_probe()).finish_non_exhaustive()
    }
}
