//! What is fixed about a tool.

use resilient_tools_policies::{BreakerRule, Kind, Row, Settings, Step};

use crate::Breaker;
use crate::name::Name;
use crate::wait::Timers;

/// A tool's name and options. The macro makes it an immutable `static`, so that the compiler
/// removes the checks for options that the tool does not use.
pub struct Spec {
    pub(crate) name: Name,
    pub(crate) settings: Settings,
    pub(crate) max_calls: Option<u32>,
    pub(crate) timeout_ms: u32,
    /// Tells apart tools that are made at run time, whose specs come and go.
    pub(crate) id: Option<u64>,
    traits: u16,
    /// The table of a tool with no `policy`: its rows, and for each of [`Kind::ALL`], its row.
    rows: (&'static [&'static [Step]], &'static [u8]),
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
    /// The tool has a `loop_guard`.
    pub const GUARDED: u16 = 1 << 5;
    /// The tool has a `fallback`.
    pub const FALLBACK: u16 = 1 << 6;
    /// The tool has `reduce_context`.
    pub const REDUCES: u16 = 1 << 7;
    /// The tool's table retries something.
    pub const RETRIES: u16 = 1 << 8;
    /// The call is a plan's step: it is not one of the run's steps, and the calls inside it are.
    pub const PLAN_STEP: u16 = 1 << 9;

    /// The spec of a tool that is written in the program.
    #[must_use]
    pub const fn new(
        name: &'static str,
        settings: Settings,
        traits: u16,
        max_calls: Option<u32>,
    ) -> Spec {
        Spec::named(Name::Static(name), None, settings, traits, max_calls)
    }

    pub(crate) const fn named(
        name: Name,
        id: Option<u64>,
        settings: Settings,
        traits: u16,
        max_calls: Option<u32>,
    ) -> Spec {
        // The language's longest duration fits, and timers tick in milliseconds anyway.
        let timeout_ms = match settings.timeout {
            Some(timeout) => timeout.as_nanos().div_ceil(1_000_000) as u32,
            None => 0,
        };
        Spec { name, settings, max_calls, timeout_ms, id, traits, rows: (&[], &[]) }
    }

    /// Adds the table that the options stand for.
    #[must_use]
    pub const fn with_rows(
        mut self,
        rows: &'static [&'static [Step]],
        of_kind: &'static [u8],
    ) -> Spec {
        self.rows = (rows, of_kind);
        self
    }

    /// Looks a kind up in that table.
    pub fn rows<'a, E>(&'a self) -> impl FnOnce(Option<&E>, Kind) -> Row<'a> {
        |_, kind| {
            let (rows, of_kind) = self.rows;
            let id = of_kind.get(kind as usize).copied().unwrap_or(u8::MAX);
            Row { id: id.into(), steps: rows.get(usize::from(id)).copied().unwrap_or_default() }
        }
    }

    /// The rule of the tool's own breaker.
    #[must_use]
    pub const fn breaker(&self) -> Option<BreakerRule> {
        self.settings.breaker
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

    pub(crate) fn timers(&self) -> Timers {
        if self.is(Spec::SYNC) { Timers::Thread } else { Timers::Tokio }
    }
}
