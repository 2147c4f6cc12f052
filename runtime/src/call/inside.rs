//! Running a body with its call's frame as the current one.

use super::Call;
use crate::clock::Time;
use crate::frame::{self, Frame, Mark};

/// Takes the frame back when the body returns, waits or panics.
struct Inside<'c, 'a> {
    call: &'c mut Call<'a>,
    /// The mark of the frame outside, or [`Mark::WHOLE`] if that frame is in `saved`.
    outer: Mark,
    saved: &'c mut Option<Saved>,
}

/// The frames on both sides of a body, when a mark was not enough.
struct Saved {
    outer: Frame,
    entered: Frame,
}

impl Call<'_> {
    /// Runs `body` in the attempt, and keeps what it changed in the frame. `cut_at` is when the
    /// attempt's timer fires, if it has been set.
    #[inline(always)]
    pub(super) fn within<T>(&mut self, cut_at: Option<Time>, body: impl FnOnce() -> T) -> T {
        let (mut outer, mut saved) = (Mark::current(), None);
        if self.full.is_none() && cut_at.is_none() && outer != Mark::WHOLE {
            self.mark.set();
        } else {
            saved = Some(self.enter_whole(cut_at));
            outer = Mark::WHOLE;
        }
        let _inside = Inside { call: self, outer, saved: &mut saved };
        body()
    }

    #[inline(never)]
    fn enter_whole(&self, cut_at: Option<Time>) -> Saved {
        let mut entered = self.frame();
        if let Some(cut_at) = cut_at {
            (entered.limit, entered.timeout_ms) = (entered.limit.min(cut_at), 0);
        }
        if let Some(full) = &*self.full {
            full.state.report.span.with_subscriber(|(id, subscriber)| subscriber.enter(id));
        }
        let outer = Frame::current();
        entered.set();
        Saved { outer, entered }
    }

    #[inline(never)]
    fn leave_whole(&mut self, outer: Mark, saved: Option<&Saved>) {
        let left = Frame::current();
        let (mut outer, entered) = match saved {
            Some(saved) => (saved.outer, saved.entered),
            None => (outer.frame(), self.mark.frame()),
        };
        if left.wrote_once_only() && outer.attempt > 0 {
            outer.flags |= frame::WROTE;
        }
        outer.set();
        if let Some(full) = &*self.full {
            full.state.report.span.with_subscriber(|(id, subscriber)| subscriber.exit(id));
        }
        // With a state, a success tells the outer call that its last inner one spent nothing.
        if left != entered || outer.spent.is_some() {
            *self.state_and_frame().1 = left;
        }
    }
}

impl Drop for Inside<'_, '_> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.outer != Mark::WHOLE && Mark::current() == self.call.mark {
            self.outer.set();
        } else {
            self.call.leave_whole(self.outer, self.saved.as_ref());
        }
    }
}
