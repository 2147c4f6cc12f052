//! What an attempt shares with a hedge beside it, the calls inside it and the tasks that carry it.

use std::iter::successors;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;

use super::bill::Bill;
use super::commit::CommitGate;
use super::nesting::InnerCalls;
use super::time::Pauses;
use super::{Commitment, KeySource, Lost};
use crate::base::{Lock, Time, drop_chain};

/// The part that all attempts of a call have in common.
pub(crate) struct SharedCall {
    /// The attempt that the call was made in.
    pub(super) outer: Option<Arc<SharedAttempt>>,
    /// Whether any attempt around it has a time limit. If not, nothing need look for one.
    pub(super) is_limited_from_outside: bool,
    pub(super) pauses: Lock<Pauses>,
    pub(super) idempotent: bool,
    pub(crate) key: KeySource,
    pub(crate) gate: CommitGate,
}

pub(crate) struct SharedAttempt {
    pub(crate) call: Arc<SharedCall>,
    pub(crate) number: u32,
    pub(super) inner: Lock<InnerCalls>,
    pub(super) bill: Lock<Bill>,
    /// Its own time limit, in its call's working time.
    pub(super) limit: AtomicI64,
    /// When it last gave a sign of life, by the clock.
    pub(super) last_sign: AtomicI64,
}

impl SharedCall {
    pub(crate) fn new(outer: Option<Arc<SharedAttempt>>, idempotent: bool, key: KeySource) -> Self {
        let is_limited_from_outside = outer.as_ref().is_some_and(|outer| outer.is_under_a_limit());
        let (gate, pauses) = (CommitGate::new(1), Lock::default());
        SharedCall { outer, is_limited_from_outside, pauses, idempotent, key, gate }
    }

    /// The first of its attempts that is shared.
    pub(crate) fn first(mut self, number: u32, limit: Time) -> Arc<SharedAttempt> {
        if number > 1 {
            self.gate = CommitGate::new(number);
        }
        SharedAttempt::new(Arc::new(self), number, limit)
    }
}

impl SharedAttempt {
    fn new(call: Arc<SharedCall>, number: u32, limit: Time) -> Arc<SharedAttempt> {
        let (limit, last_sign) = (limit.0.into(), Time::LONG_AGO.0.into());
        Arc::new(SharedAttempt {
            call,
            number,
            inner: Lock::default(),
            bill: Lock::default(),
            limit,
            last_sign,
        })
    }

    /// A further attempt of the same call, unless that is committed.
    pub(crate) fn next(&self, number: u32) -> Option<Arc<SharedAttempt>> {
        let call = Arc::clone(&self.call);
        call.gate.open(number).then(|| SharedAttempt::new(call, number, Time::NEVER))
    }

    pub(crate) fn has_lost(&self) -> bool {
        self.call.gate.has_lost(self.number)
    }

    /// This attempt, then those around it.
    pub(super) fn outward(&self) -> impl Iterator<Item = &SharedAttempt> {
        successors(Some(self), |attempt| attempt.call.outer.as_deref())
    }

    /// Whether anything may act from inside this attempt.
    #[inline(never)]
    pub(crate) fn may_act(&self) -> Result<(), Lost> {
        if self.outward().any(SharedAttempt::has_lost) { Err(Lost) } else { Ok(()) }
    }

    /// Commits this attempt's call and those around it. A write stops before an `idempotent` call.
    ///
    /// If an outer attempt loses meanwhile, the calls inside it stay committed, which does no harm:
    /// nothing in them can act any more.
    pub(crate) fn commit(&self, commitment: Commitment) -> Result<(), Lost> {
        self.may_act()?;
        for attempt in self.outward() {
            if commitment == Commitment::Write {
                attempt.inner.lock().wrote = true;
                if attempt.call.idempotent {
                    break;
                }
            }
            attempt.call.gate.choose(attempt.number, Some(commitment))?;
        }
        Ok(())
    }
}

impl Drop for SharedCall {
    fn drop(&mut self) {
        // Tasks that each carry their context to the next make a chain of any length.
        drop_chain(self.outer.take(), |attempt| Arc::get_mut(&mut attempt.call)?.outer.take());
    }
}
