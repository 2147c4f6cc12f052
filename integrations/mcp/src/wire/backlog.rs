//! Slowing a producer down, without hanging on a consumer that has stopped.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::timeout;

/// A consumer that takes nothing for this long has stalled.
const PATIENCE: Duration = Duration::from_secs(1);

/// Waits until `holds`, which is asked again at each `notify_waiters` of `changed`.
pub(crate) async fn until(changed: &Notify, holds: impl Fn() -> bool) {
    loop {
        let change = changed.notified();
        if holds() {
            return;
        }
        change.await;
    }
}

/// How much is waiting for a consumer.
#[derive(Default)]
pub(crate) struct Backlog {
    size: AtomicUsize,
    has_stalled: AtomicBool,
    pub(crate) shrank: Notify,
}

impl Backlog {
    pub(crate) fn size(&self) -> usize {
        self.size.load(Relaxed)
    }

    pub(crate) fn grow(&self, by: usize) {
        self.size.fetch_add(by, Relaxed);
    }

    pub(crate) fn shrink(&self, by: usize) {
        self.size.fetch_sub(by, Relaxed);
        self.has_stalled.store(false, Relaxed);
        self.shrank.notify_waiters();
    }

    /// Waits for as long as it takes.
    pub(crate) async fn below(&self, limit: usize) {
        until(&self.shrank, || self.size() < limit).await;
    }

    /// Waits only while the consumer keeps taking.
    pub(crate) async fn below_or_stalled(&self, limit: usize) {
        while self.size() >= limit && !self.has_stalled.load(Relaxed) {
            if timeout(PATIENCE, self.shrank.notified()).await.is_err() {
                self.has_stalled.store(true, Relaxed);
            }
        }
    }
}
