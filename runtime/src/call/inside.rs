//! Running a body with its call's frame as the current one.

use std::hint::cold_path;

use tokio::time::Instant;

use super::{Call, Stage};
use crate::frame::{self, Frame, Mark};

/// Takes the frame back when the body returns, waits or panics.
struct Inside<'c, 'a> {
    call: &'c mut Call<'a>,
    outer: Mark,
    /// If this is still the mark afterwards, there is nothing to keep.
    entered: Mark,
}

impl Call<'_> {
    /// Runs `body` in the attempt, and keeps what it changed in the frame. `cut_at` is when the
    /// attempt's timer fires, if it has been set.
    #[inline(always)]
    pub(super) fn within<T>(&mut self, cut_at: Option<Instant>, body: impl FnOnce() -> T) -> T {
        let outer = Mark::current();
        let entered = match self.stage {
            Stage::Light { mark, .. } if outer.stands_alone() => mark.enter(cut_at),
            _ => {
                cold_path();
                self.enter_whole(cut_at)
            }
        };
        let _inside = Inside { call: self, outer, entered };
        body()
    }

    #[inline(never)]
    fn enter_whole(&mut self, cut_at: Option<Instant>) -> Mark {
        let full = self.full();
        if let Some(cut_at) = cut_at {
            full.frame.timer_started(cut_at);
        }
        full.state.report.span.with_subscriber(|(id, subscriber)| subscriber.enter(id));
        full.outer = Frame::current();
        full.frame.set();
        Mark::NEVER_CURRENT
    }

    #[inline(never)]
    fn leave_whole(&mut self, outer: Mark) {
        let left = Frame::current();
        let mut outer = self.full.as_ref().map_or_else(|| outer.frame(), |full| full.outer);
        if left.wrote_once_only() && outer.attempt > 0 {
            outer.flags |= frame::WROTE;
        }
        outer.set();
        if let Some(full) = &*self.full {
            full.state.report.span.with_subscriber(|(id, subscriber)| subscriber.exit(id));
        }
        self.full().frame = left;
    }
}

impl Drop for Inside<'_, '_> {
    #[inline(always)]
    fn drop(&mut self) {
        if Mark::current() == self.entered {
            self.outer.set();
        } else {
            cold_path();
            self.call.leave_whole(self.outer);
        }
    }
}
