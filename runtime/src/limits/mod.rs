//! Load control: how often attempts start, how many run at once, and how many are retries.

mod budget;
mod concurrency;
mod rate;

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

pub use self::budget::RetryBudget;
pub(crate) use self::budget::Share;
pub use self::concurrency::Concurrency;
pub(crate) use self::concurrency::{Places, Slot};
pub use self::rate::RateLimit;
pub(crate) use self::rate::{Taken, Turns};
use crate::Fault;
use crate::clock::Time;

/// The longest that one response holds other callers back. After that one of them asks again, so
/// a wild hint cannot turn a tool off for days.
const LONGEST_HOLD: Duration = Duration::from_secs(300);

/// How long this fault holds back the other callers of a breaker or a limit.
pub(crate) fn hold_for(fault: Fault) -> Option<Duration> {
    // The time in one of our own refusals is no word from a server.
    fault.retry_after().filter(|_| !fault.kind().is_wrapper()).map(|hint| hint.min(LONGEST_HOLD))
}

/// How long a call can be held back.
#[derive(Clone, Copy)]
pub(crate) struct Patience {
    /// What is left of its `max_retry_after`.
    pub(crate) left: Duration,
    /// When it must be over.
    pub(crate) limit: Time,
}

impl Patience {
    pub(crate) fn lasts(self, until: Time, now: Time) -> bool {
        until.since(now) <= self.left && until < self.limit
    }
}

/// Until when a server asked the callers of a limit to wait.
pub(crate) struct Hold(AtomicI64);

impl Hold {
    const fn new() -> Hold {
        Hold(AtomicI64::new(Time::LONG_AGO.0))
    }

    pub(crate) fn until(&self) -> Time {
        Time(self.0.load(Ordering::Relaxed))
    }

    pub(crate) fn extend(&self, until: Time) {
        self.0.fetch_max(until.0, Ordering::Relaxed);
    }
}

/// Counts a call for as long as it is in a queue.
struct InQueue<'a>(&'a std::sync::atomic::AtomicU32);

impl InQueue<'_> {
    /// Joins the queue, and gives the number of calls ahead.
    fn join(length: &std::sync::atomic::AtomicU32) -> (InQueue<'_>, u32) {
        (InQueue(length), length.fetch_add(1, Ordering::Relaxed))
    }
}

impl Drop for InQueue<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}
