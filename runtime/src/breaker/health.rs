//! The breaker's state machine. It is handed the time, and reports changes to its caller.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;

use resilient_tools_policies::BreakerRule;

use crate::BreakerState;
use crate::clock::Time;
use crate::keyed::Forgettable;
use crate::sync::{AtomicI64, AtomicU64, Lock};

/// In the summary: a call has to ask before it goes through.
const BLOCKED: u64 = 1;
/// In the summary: a success would change something.
const UNSETTLED: u64 = 2;

/// What one breaker knows about one service.
///
/// The truth is behind the lock. The atomics are copies, rewritten under it, that let a healthy
/// call and a refused one get by with loads alone. They publish no other memory, so their ordering
/// is relaxed.
pub(crate) struct Health {
    /// The epoch in the high half, and flags in the low one.
    summary: AtomicU64,
    refuses_until: AtomicI64,
    truth: Lock<Truth>,
}

struct Truth {
    phase: Phase,
    /// Goes up with each change of state, so that results of earlier calls can be told apart.
    epoch: u32,
    /// The failures in a row or, by rate, within `window`.
    failures: u32,
    /// By rate: whether each of the latest calls failed.
    window: VecDeque<bool>,
    /// The server asked callers to wait until then.
    held_until: Option<Time>,
    /// The version of the fleet's record that was adopted last.
    seen: u64,
}

#[derive(Clone, Copy)]
enum Phase {
    Closed,
    Open {
        until: Time,
    },
    /// Probe number `lease` has the slot until then.
    HalfOpen {
        until: Time,
        lease: u32,
    },
    Forced,
}

/// Shows when a call was let through, and whether as a probe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Admission {
    pub(crate) epoch: u32,
    pub(crate) lease: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Answer {
    Go(Admission),
    HeldUntil(Time),
    RefusedUntil(Time),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Success,
    Failure,
    Neutral,
}

/// How a fleet's breaker stands, by this process's clock.
#[derive(Clone, Copy)]
pub(crate) struct Notice {
    pub(crate) version: u64,
    pub(crate) phase: BreakerState,
    /// The end of the cool-down, or of the probe's lease.
    pub(crate) until: Time,
    pub(crate) held_until: Time,
}

/// The state that an operation moved the breaker to, if it moved it.
pub(crate) type Change = Option<BreakerState>;

impl Health {
    pub(crate) const fn new() -> Health {
        Health {
            summary: AtomicU64::new(UNSETTLED),
            refuses_until: AtomicI64::new(Time::LONG_AGO.0),
            truth: Lock::new(Truth {
                phase: Phase::Closed,
                epoch: 0,
                failures: 0,
                window: VecDeque::new(),
                held_until: None,
                seen: 0,
            }),
        }
    }

    /// The epoch, if calls go straight through.
    #[inline]
    pub(crate) fn clear_epoch(&self) -> Option<u32> {
        let summary = self.summary.load(Relaxed);
        (summary & BLOCKED == 0).then_some((summary >> 32) as u32)
    }

    /// Whether a success needs recording.
    #[inline]
    pub(crate) fn is_unsettled(&self) -> bool {
        self.summary.load(Relaxed) & UNSETTLED != 0
    }

    /// Until when calls are refused, if they are.
    #[inline]
    pub(crate) fn refusal(&self, now: Time) -> Option<Time> {
        Some(Time(self.refuses_until.load(Relaxed))).filter(|until| now < *until)
    }

    pub(crate) fn held_until(&self) -> Time {
        self.truth.lock().held_until.unwrap_or(Time::LONG_AGO)
    }

    pub(crate) fn state(&self, now: Time) -> BreakerState {
        match self.truth.lock().phase {
            Phase::Open { until } if until <= now => BreakerState::HalfOpen,
            phase => phase.state(),
        }
    }

    /// Asks to make an attempt. `earlier` is the same call's last admission, which lets a probe
    /// that had to queue keep its slot.
    pub(crate) fn ask(
        &self,
        rule: &BreakerRule,
        earlier: Option<Admission>,
        now: Time,
    ) -> (Answer, Change) {
        if let Some(epoch) = self.clear_epoch() {
            return (Answer::Go(Admission { epoch, lease: None }), None);
        }
        self.change(rule, |truth| {
            truth.held_until.take_if(|until| *until <= now);
            let lease = match (truth.phase, truth.held_until) {
                (Phase::HalfOpen { lease, .. }, _) if truth.is_probe(earlier) => Some(lease),
                (phase, _) if now < phase.refuses_until() => {
                    return Answer::RefusedUntil(phase.refuses_until());
                }
                (_, Some(until)) => return Answer::HeldUntil(until),
                (Phase::Closed, None) => None,
                (_, None) => Some(truth.lease(now + rule.cool_down)),
            };
            Answer::Go(Admission { epoch: truth.epoch, lease })
        })
    }

    /// Records the one outcome of a call.
    pub(crate) fn settle(
        &self,
        rule: &BreakerRule,
        admission: Admission,
        outcome: Outcome,
        now: impl FnOnce() -> Time,
    ) -> Change {
        let record = |truth: &mut Truth| {
            if admission.epoch != truth.epoch {
                return;
            }
            let has_slot = truth.is_probe(Some(admission));
            let opens = match (&mut truth.phase, outcome) {
                (Phase::Closed, Outcome::Success | Outcome::Failure) => {
                    truth.count(rule, outcome == Outcome::Failure)
                }
                // Even from a probe that lost its slot: a service whose every answer takes longer
                // than the cool-down could otherwise never close its breaker.
                (Phase::HalfOpen { .. }, Outcome::Success) => {
                    truth.enter(Phase::Closed);
                    false
                }
                (Phase::HalfOpen { until, .. }, Outcome::Neutral) if has_slot => {
                    *until = Time::LONG_AGO;
                    false
                }
                (_, outcome) => has_slot && outcome == Outcome::Failure,
            };
            if opens {
                truth.enter(Phase::Open { until: now() + rule.cool_down });
            }
        };
        self.change(rule, record).1
    }

    /// Holds every caller back until then.
    pub(crate) fn hold(&self, rule: &BreakerRule, until: Time) {
        self.change(rule, |truth| truth.held_until = truth.held_until.max(Some(until)));
    }

    pub(crate) fn reset(&self, rule: &BreakerRule) -> Change {
        let reset = |truth: &mut Truth| {
            truth.enter(Phase::Closed);
            truth.held_until = None;
        };
        self.change(rule, reset).1
    }

    pub(crate) fn force_open(&self, rule: &BreakerRule) -> Change {
        self.change(rule, |truth| truth.enter(Phase::Forced)).1
    }

    pub(crate) fn seen(&self) -> u64 {
        self.truth.lock().seen
    }

    /// Takes on the fleet's state, if that is news or is the answer to the probe that has the slot.
    pub(crate) fn adopt(
        &self,
        rule: &BreakerRule,
        notice: Notice,
        asked: Option<Admission>,
    ) -> Change {
        let adopt = |truth: &mut Truth| {
            if notice.version > truth.seen || truth.is_probe(asked) {
                truth.seen = truth.seen.max(notice.version);
                truth.held_until = None;
                match (notice.phase, truth.phase) {
                    (BreakerState::Closed, Phase::Closed) => {}
                    (BreakerState::Closed, _) => truth.enter(Phase::Closed),
                    (BreakerState::Open, _) => truth.enter(Phase::Open { until: notice.until }),
                    (BreakerState::HalfOpen, _) => _ = truth.lease(notice.until),
                    _ => truth.enter(Phase::Forced),
                }
            }
            if notice.held_until > Time::now() {
                truth.held_until = truth.held_until.max(Some(notice.held_until));
            }
        };
        self.change(rule, adopt).1
    }

    /// The probe's admission, if the slot is still as the fleet's record of this version left it.
    pub(crate) fn slot_at(&self, version: u64) -> Option<Admission> {
        let truth = self.truth.lock();
        let Phase::HalfOpen { lease, .. } = truth.phase else { return None };
        (truth.seen == version).then_some(Admission { epoch: truth.epoch, lease: Some(lease) })
    }

    pub(crate) fn is_forced(&self) -> bool {
        Time(self.refuses_until.load(Relaxed)) == Time::NEVER
    }

    fn change<T>(&self, rule: &BreakerRule, edit: impl FnOnce(&mut Truth) -> T) -> (T, Change) {
        let mut truth = self.truth.lock();
        let before = truth.phase.state();
        let result = edit(&mut truth);
        let after = truth.phase.state();

        let closed = after == BreakerState::Closed;
        // A full window of successes is the same after one more, so healthy calls write nothing.
        let filling = rule.percent.is_some() && truth.window.len() < rule.calls as usize;
        let mut summary = u64::from(truth.epoch) << 32;
        if !closed || truth.held_until.is_some() {
            summary |= BLOCKED;
        }
        if !closed || truth.failures > 0 || filling {
            summary |= UNSETTLED;
        }
        self.refuses_until.store(truth.phase.refuses_until().0, Relaxed);
        self.summary.store(summary, Relaxed);
        (result, (after != before).then_some(after))
    }
}

impl Forgettable for Health {
    fn is_at_rest(&self) -> bool {
        self.clear_epoch().is_some() && self.truth.lock().failures == 0
    }
}

impl Truth {
    fn enter(&mut self, phase: Phase) {
        self.phase = phase;
        self.epoch = self.epoch.wrapping_add(1);
        self.failures = 0;
        self.window.clear();
    }

    /// Gives the probe's slot to a new call.
    fn lease(&mut self, until: Time) -> u32 {
        if let Phase::HalfOpen { lease, .. } = self.phase {
            let lease = lease.wrapping_add(1);
            self.phase = Phase::HalfOpen { until, lease };
            lease
        } else {
            self.enter(Phase::HalfOpen { until, lease: 0 });
            0
        }
    }

    fn is_probe(&self, admission: Option<Admission>) -> bool {
        let Phase::HalfOpen { lease, .. } = self.phase else { return false };
        admission == Some(Admission { epoch: self.epoch, lease: Some(lease) })
    }

    /// Counts a call while closed, and says whether the breaker opens.
    fn count(&mut self, rule: &BreakerRule, failed: bool) -> bool {
        let Some(percent) = rule.percent else {
            self.failures = if failed { self.failures + 1 } else { 0 };
            return self.failures >= rule.calls;
        };
        if self.window.len() == rule.calls as usize {
            self.failures -= u32::from(self.window.pop_front() == Some(true));
        }
        self.window.push_back(failed);
        self.failures += u32::from(failed);
        self.window.len() == rule.calls as usize
            && self.failures * 100 >= rule.calls * u32::from(percent)
    }
}

impl Phase {
    fn state(self) -> BreakerState {
        match self {
            Phase::Closed => BreakerState::Closed,
            Phase::Open { .. } => BreakerState::Open,
            Phase::HalfOpen { .. } => BreakerState::HalfOpen,
            Phase::Forced => BreakerState::ForcedOpen,
        }
    }

    fn refuses_until(self) -> Time {
        match self {
            Phase::Closed => Time::LONG_AGO,
            Phase::Open { until } | Phase::HalfOpen { until, .. } => until,
            Phase::Forced => Time::NEVER,
        }
    }
}
