//! What an attempt and the calls inside it know of each other.
//!
//! A call puts its frame in a thread-local for as long as its body runs or is being polled, and
//! takes it back afterwards. So the frame follows the body through any executor, and never crosses
//! a `spawn`.
//!
//! The frame of a first attempt that nobody has asked anything of fits in one word, a [`Mark`], so a
//! healthy call swaps just that. Other thread-locals hold the time at which such an attempt's timer
//! fires, and any other frame.

use std::cell::Cell;
use std::time::Duration;

use tokio::time::Instant;

use crate::Kind;
use crate::clock::Time;

/// The body runs inside a [`Run`](crate::Run).
pub(crate) const IN_RUN: u8 = 1;
/// The body runs inside a call of that run, so further calls are not steps.
pub(crate) const IN_CALL: u8 = 1 << 1;
/// The body runs inside a guarded call of that run, so the guard does not see further calls.
pub(crate) const GUARDED: u8 = 1 << 2;
/// A `write` that is not `idempotent` has run during this attempt.
pub(crate) const WROTE: u8 = 1 << 3;
/// The key is the same after a restart, and so are the keys of the calls inside.
pub(crate) const STABLE_KEY: u8 = 1 << 4;
/// The last inner call ended in `handoff` or `terminate`.
pub(crate) const ESCALATED: u8 = 1 << 5;
/// The call is `idempotent`, so what it wrote is no concern of the calls around it.
pub(crate) const REPEATABLE: u8 = 1 << 6;

/// The flags that describe where a body runs, which an inner call takes over.
pub(crate) const PLACE: u8 = IN_RUN | IN_CALL | GUARDED;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Frame {
    /// When the attempt must be over, not counting `timeout_ms`.
    pub(crate) limit: Time,
    /// What the idempotency key is made from; 0 until somebody asks.
    pub(crate) key: u64,
    /// A timeout whose clock has not started, so that a body that is ready at once reads no clock.
    pub(crate) timeout_ms: u32,
    /// From 1; 0 outside any attempt.
    pub(crate) attempt: u32,
    /// The inner calls that have taken a stable key during this attempt.
    pub(crate) ordinal: u32,
    /// The kind on which the last finished inner call spent its retries, or escalated.
    pub(crate) spent: Option<Kind>,
    pub(crate) flags: u8,
}

/// A frame in one word: its flags, whether it is a first attempt, and its unstarted timeout.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Mark(u64);

thread_local! {
    static MARK: Cell<Mark> = const { Cell::new(Mark::OUTSIDE) };
    /// The current frame, while the mark is [`Mark::WHOLE`].
    static WHOLE: Cell<Frame> = const { Cell::new(Frame::OUTSIDE) };
    /// When the attempt's timer fires, while the mark has [`Mark::TIMED`].
    static CUT_AT: Cell<Option<Instant>> = const { Cell::new(None) };
}

impl Mark {
    pub(crate) const OUTSIDE: Mark = Mark(0);
    const FIRST_ATTEMPT: u64 = 1 << 8;
    /// Stands for a frame that does not fit.
    pub(crate) const WHOLE: Mark = Mark(1 << 9);
    /// The attempt's timer has been set, and `CUT_AT` holds its time.
    const TIMED: u64 = 1 << 10;
    /// Differs from whatever a body leaves, so that its frame is always taken back whole.
    pub(crate) const NEVER_CURRENT: Mark = Mark(1 << 11);

    #[inline(always)]
    pub(crate) fn current() -> Mark {
        MARK.get()
    }

    /// Makes this the current mark.
    #[inline(always)]
    pub(crate) fn set(self) {
        MARK.set(self);
    }

    /// Makes this the current mark, with its timer if that is set, and gives what is now current.
    #[inline(always)]
    pub(crate) fn enter(mut self, cut_at: Option<Instant>) -> Mark {
        if cut_at.is_some() {
            CUT_AT.set(cut_at);
            self.0 |= Mark::TIMED;
        }
        self.set();
        self
    }

    /// Whether the word is all of its frame, so that setting it again brings the frame back.
    #[inline(always)]
    pub(crate) fn stands_alone(self) -> bool {
        self.0 & (Mark::WHOLE.0 | Mark::TIMED) == 0
    }

    #[inline(always)]
    pub(crate) fn is_first_attempt(self) -> bool {
        self.0 & Mark::FIRST_ATTEMPT != 0
    }

    #[inline(always)]
    pub(crate) fn first_attempt(flags: u8, timeout_ms: u32) -> Mark {
        Mark(u64::from(timeout_ms) << 32 | Mark::FIRST_ATTEMPT | u64::from(flags))
    }

    /// Whether a call made here has no run, key or time limit to keep to.
    #[inline(always)]
    pub(crate) fn asks_nothing(self) -> bool {
        self.0 & !(Mark::FIRST_ATTEMPT | u64::from(!(IN_RUN | STABLE_KEY))) == 0
    }

    /// Whether it has no key or time limit to keep to.
    #[inline]
    pub(crate) fn asks_only_run(self) -> bool {
        Mark(self.0 & !u64::from(IN_RUN)).asks_nothing()
    }

    /// The flags; none for [`Mark::WHOLE`].
    #[inline(always)]
    pub(crate) fn flags(self) -> u8 {
        self.0 as u8
    }

    #[inline]
    pub(crate) fn frame(self) -> Frame {
        Frame {
            timeout_ms: (self.0 >> 32) as u32,
            attempt: self.is_first_attempt().into(),
            flags: self.flags(),
            ..Frame::OUTSIDE
        }
    }
}

impl Frame {
    pub(crate) const OUTSIDE: Frame = Frame {
        limit: Time::NEVER,
        key: 0,
        timeout_ms: 0,
        attempt: 0,
        ordinal: 0,
        spent: None,
        flags: 0,
    };

    #[inline]
    pub(crate) fn current() -> Frame {
        match Mark::current() {
            mark if mark.stands_alone() => mark.frame(),
            Mark::WHOLE => WHOLE.get(),
            mark => Frame::timed(mark),
        }
    }

    #[cold]
    fn timed(mark: Mark) -> Frame {
        let mut frame = mark.frame();
        CUT_AT.get().into_iter().for_each(|cut_at| frame.timer_started(cut_at));
        frame
    }

    /// Makes this the current frame.
    #[inline]
    pub(crate) fn set(self) {
        let first = if self.attempt == 1 { Mark::FIRST_ATTEMPT } else { 0 };
        let mark = Mark(u64::from(self.timeout_ms) << 32 | first | u64::from(self.flags));
        if mark.frame() == self {
            mark.set();
        } else {
            WHOLE.set(self);
            Mark::WHOLE.set();
        }
    }

    /// Changes the current frame. `change` must not run a user's code.
    #[inline]
    pub(crate) fn update<T>(change: impl FnOnce(&mut Frame) -> T) -> T {
        let mut frame = Frame::current();
        let result = change(&mut frame);
        frame.set();
        result
    }

    /// Whether a `write` has run that this call must not run again.
    pub(crate) fn wrote_once_only(&self) -> bool {
        self.flags & (WROTE | REPEATABLE) == WROTE
    }

    #[inline]
    pub(crate) fn has(&self, flags: u8) -> bool {
        self.flags & flags != 0
    }

    /// Starts the timeout's clock, if nobody has, so that it ends when the attempt's timer fires.
    pub(crate) fn timer_started(&mut self, cut_at: Instant) {
        if std::mem::take(&mut self.timeout_ms) != 0 {
            self.limit = self.limit.min(Time::at(cut_at));
        }
    }

    /// When the attempt must be over. This starts the timeout's clock.
    pub(crate) fn start_clock(&mut self) -> Time {
        if self.timeout_ms != 0 {
            let timeout = Duration::from_millis(self.timeout_ms.into());
            self.timer_started(Instant::now() + timeout);
        }
        self.limit
    }
}

/// Runs `body` at the top level of a run: its calls are steps, and the loop guard sees them.
pub(crate) fn at_top_of_run<T>(body: impl FnOnce() -> T) -> T {
    let _inside = Place(IN_RUN).enter();
    body()
}

/// Where code runs, as the [`PLACE`] flags tell it.
#[derive(Clone, Copy)]
pub struct Place(pub(crate) u8);

/// Puts the earlier place back when dropped.
pub struct Inside(Place);

impl Place {
    /// Makes this the current place.
    #[must_use]
    pub fn enter(self) -> Inside {
        Inside(self.swap())
    }

    fn swap(self) -> Place {
        Frame::update(|frame| {
            let before = Place(frame.flags & PLACE);
            frame.flags = frame.flags & !PLACE | self.0;
            before
        })
    }
}

impl Drop for Inside {
    fn drop(&mut self) {
        self.0.swap();
    }
}
