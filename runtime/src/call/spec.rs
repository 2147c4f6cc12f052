//! What is fixed about a tool.

use std::time::Duration;

use resilient_tools_policies::compact::Sugar;
use resilient_tools_policies::{BreakerRule, GuardRule, Row, Settings};

use crate::name::Name;
use crate::wait::Timers;
use crate::{Action, Breaker, Kind, Run, Stop, frame};

/// A tool's name and options. The macro makes it an immutable `static`, so that the compiler
/// removes the checks for options that the tool does not use.
pub struct Spec {
    pub(crate) name: Name,
    pub(crate) settings: Settings,
    pub(crate) max_calls: Option<u32>,
    pub(crate) guard: Option<GuardRule>,
    pub(crate) timeout_ms: u32,
    /// Tells apart tools that are made at run time, whose specs come and go.
    pub(crate) id: Option<u64>,
    traits: u16,
    /// The table of a tool with no `policy`.
    table: Sugar,
}

impl Spec {
    /// The function is not async.
    pub const SYNC: u16 = 1;
    /// `write`.
    pub const WRITE: u16 = 1 << 1;
    /// `idempotent`.
    pub const IDEMPOTENT: u16 = 1 << 2;
    /// `retry_nested`.
    pub const RETRY_NESTED: u16 = 1 << 3;
    /// `unstoppable`.
    pub const UNSTOPPABLE: u16 = 1 << 4;
    /// The tool has a `fallback`.
    pub const FALLBACK: u16 = 1 << 5;
    /// The tool has `reduce_context`.
    pub const REDUCES: u16 = 1 << 6;
    /// The tool's table retries something.
    pub const RETRIES: u16 = 1 << 7;
    /// The call is a plan's step: it is not one of the run's steps, and the calls inside it are.
    pub const PLAN_STEP: u16 = 1 << 8;

    /// The spec of a tool that is written in the program.
    #[must_use]
    pub const fn new(name: &'static str, settings: Settings) -> Spec {
        Spec::named(Name::Static(name), None, settings)
    }

    pub(crate) const fn named(name: Name, id: Option<u64>, settings: Settings) -> Spec {
        // The language's longest duration fits, and timers tick in milliseconds anyway.
        let timeout_ms = match settings.timeout {
            Some(timeout) => timeout.as_nanos().div_ceil(1_000_000) as u32,
            None => 0,
        };
        let table = Sugar::EMPTY;
        Spec { name, settings, max_calls: None, guard: None, timeout_ms, id, traits: 0, table }
    }

    /// Adds traits.
    #[must_use]
    pub const fn with(mut self, traits: u16) -> Spec {
        self.traits |= traits;
        self
    }

    /// Adds `max_calls`.
    #[must_use]
    pub const fn max_calls(mut self, calls: u32) -> Spec {
        self.max_calls = Some(calls);
        self
    }

    /// Adds `loop_guard`, with `within` in nanoseconds.
    #[must_use]
    pub const fn guard(mut self, repeats: u32, same_result: bool, within: u64) -> Spec {
        self.guard = Some(GuardRule { repeats, same_result, within: Duration::from_nanos(within) });
        self
    }

    /// Adds the table that the options stand for, from its [`Sugar::parts`].
    #[must_use]
    pub const fn table(mut self, retry: Action, times: u32, places: &'static [u8]) -> Spec {
        self.table = Sugar::new(retry, times, places);
        self.with(if retry.is_retry() { Spec::RETRIES } else { 0 })
    }

    /// Looks a kind up in that table.
    #[inline]
    pub fn rows<'a, E>(&'a self) -> impl Fn(Option<&E>, Kind) -> Row<'a> {
        |_, kind| self.table.row(kind)
    }

    /// The rule of the tool's own breaker.
    #[must_use]
    pub const fn breaker(&self) -> Option<BreakerRule> {
        self.settings.breaker
    }

    /// Whether an attempt may need a timer.
    #[must_use]
    pub const fn is_timed(&self) -> bool {
        self.settings.timeout.is_some() || self.settings.deadline.is_some()
    }

    /// The breaker that was made for the tool, unless its settings turn out to have none.
    #[inline]
    #[must_use]
    pub fn own<'a>(&self, breaker: &'a Breaker) -> Option<&'a Breaker> {
        self.settings.breaker.and(Some(breaker))
    }

    /// Whether the tool has any of these traits.
    #[inline]
    pub(crate) fn is(&self, traits: u16) -> bool {
        self.traits & traits != 0
    }

    #[inline]
    pub(crate) fn id(&self) -> u64 {
        self.id.unwrap_or(std::ptr::from_ref(self).addr() as u64)
    }

    /// Whether a call that is made under these flags is one of its run's steps.
    pub(super) fn is_step(&self, outer: u8) -> bool {
        outer & frame::IN_CALL == 0 && !self.is(Spec::PLAN_STEP)
    }

    /// Asks a run to let a call in, and to count it.
    pub(super) fn admit_to(&self, run: &Run, outer: u8) -> Result<(), Stop> {
        run.admit(&self.name, self.id(), self.is_step(outer), self.max_calls)
    }

    /// The `timeout`, as timers count it.
    #[inline]
    pub(super) fn timeout(&self) -> Option<Duration> {
        (self.timeout_ms != 0).then(|| Duration::from_millis(self.timeout_ms.into()))
    }

    pub(crate) fn timers(&self) -> Timers {
        if self.is(Spec::SYNC) { Timers::Thread } else { Timers::Tokio }
    }
}
