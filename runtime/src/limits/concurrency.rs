//! A limit on how many attempts run at once, with a fair and bounded queue.

use std::fmt;
use std::sync::atomic::AtomicU32;

use resilient_tools_policies::ConcurrencyRule;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{Hold, InQueue};
use crate::clock::Time;
use crate::keyed::{Forgettable, Held, Key, Keyed};
use crate::label::{Label, Site};

/// A concurrency limit that several tools can share. Make one with
/// [`concurrency!`](crate::concurrency), or parse its rule at run time.
pub struct Concurrency {
    rule: ConcurrencyRule,
    label: Label,
    pool: Keyed<Pool>,
}

struct Pool {
    free: Semaphore,
    waiting: AtomicU32,
    hold: Hold,
}

impl Concurrency {
    #[doc(hidden)]
    #[must_use]
    pub const fn __new(rule: ConcurrencyRule, site: Site) -> Concurrency {
        Concurrency::labelled(rule, Label::Site(site))
    }

    pub(crate) const fn labelled(rule: ConcurrencyRule, label: Label) -> Concurrency {
        Concurrency { rule, label, pool: Keyed::new(Pool::new(rule)) }
    }

    pub(crate) fn places(&self, key: Option<Key>) -> Places<'_> {
        Places { queue: self.rule.queue, pool: self.pool.get(key, || Pool::new(self.rule)) }
    }
}

impl fmt::Debug for Concurrency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Concurrency").field(&self.label.name()).field(&self.rule).finish()
    }
}

impl Pool {
    const fn new(rule: ConcurrencyRule) -> Pool {
        let free = Semaphore::const_new(rule.limit as usize);
        Pool { free, waiting: AtomicU32::new(0), hold: Hold::new() }
    }
}

impl Forgettable for Pool {
    fn is_at_rest(&self) -> bool {
        self.hold.until() <= Time::now()
    }
}

/// The part of a concurrency limit that serves one key.
#[derive(Clone)]
pub(crate) struct Places<'a> {
    queue: u32,
    pool: Held<'a, Pool>,
}

/// The place of one running attempt.
pub(crate) struct Slot<'a>(Held<'a, Pool>);

impl<'a> Places<'a> {
    pub(crate) fn hold(&self) -> &Hold {
        &self.pool.hold
    }

    /// Takes a place if one is free and nobody is waiting for it.
    pub(crate) fn try_take(&self) -> Option<Slot<'a>> {
        self.pool.free.try_acquire().ok().map(|permit| self.slot(permit))
    }

    /// Waits for a place; `None` if the queue is full.
    pub(crate) async fn take(self) -> Option<Slot<'a>> {
        let (_in_queue, ahead) = InQueue::join(&self.pool.waiting);
        if ahead >= self.queue {
            return None;
        }
        self.pool.free.acquire().await.ok().map(|permit| self.slot(permit))
    }

    fn slot(&self, permit: SemaphorePermit<'_>) -> Slot<'a> {
        permit.forget();
        Slot(self.pool.clone())
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.0.free.add_permits(1);
    }
}
