//! Whether anything in this process wants to hear of calls, so that they pay one load if not.

use std::sync::atomic::{AtomicUsize, Ordering};

static ACTIVE: AtomicUsize = AtomicUsize::new(0);

/// Whether any [`Hook`] is alive.
#[inline]
pub(crate) fn active() -> bool {
    ACTIVE.load(Ordering::Relaxed) != 0
}

/// Keeps [`active`] true for as long as it lives.
#[derive(Debug)]
pub(crate) struct Hook(());

impl Hook {
    pub(crate) fn new() -> Hook {
        ACTIVE.fetch_add(1, Ordering::Relaxed);
        Hook(())
    }
}

impl Drop for Hook {
    fn drop(&mut self) {
        ACTIVE.fetch_sub(1, Ordering::Relaxed);
    }
}
