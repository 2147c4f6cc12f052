//! Telling `tracing` and the observers what a call did.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tracing::level_filters::{LevelFilter, STATIC_MAX_LEVEL};
use tracing::{Level, Span, field};

use crate::clock::Time;
use crate::name::Name;
use crate::sync::Lock;
use crate::{Action, BreakerState, Event, Kind, Run, What, event};

const TARGET: &str = "resilient_tools";

/// Whether any subscriber may want something of this level.
#[inline]
pub(crate) fn is_traced(level: Level) -> bool {
    level <= STATIC_MAX_LEVEL && level <= LevelFilter::current()
}

/// Reports the events of one call. If it is dropped before the last one, so was the call.
pub(crate) struct Reporter {
    pub(crate) tool: Name,
    pub(crate) span: Span,
    /// The attempts that have started.
    pub(crate) attempts: u32,
    /// The call's number, if a run or an observer is to hear of it.
    call: Option<u64>,
    /// Its start, if an observer is.
    started: Option<Time>,
    ended: bool,
}

impl Reporter {
    pub(crate) fn new(tool: Name, run: Option<&Run>, attempts: u32) -> Reporter {
        static CALLS: AtomicU64 = AtomicU64::new(1);
        let span = tracing::info_span!(target: TARGET, "resilient", tool = &*tool);
        let observed = run.map_or_else(event::listening, Run::is_observed);
        let call = (observed || run.is_some()).then(|| CALLS.fetch_add(1, Ordering::Relaxed));
        Reporter { tool, span, attempts, call, started: observed.then(Time::now), ended: false }
    }

    /// Reports that the call goes on.
    pub(crate) fn recovering(&self, kind: Kind, action: Action, wait: Duration) {
        let mut event = self.event(What::Recovering, Some(kind), Some(action));
        event.wait = action.is_retry().then_some(wait);
        self.send(event);
    }

    pub(crate) fn hedged(&self) {
        self.send(self.event(What::Hedged, None, None));
    }

    pub(crate) fn end(&mut self, what: What, kind: Option<Kind>, action: Option<Action>) {
        self.ended = true;
        // A run keeps records of failures only, but an observer may have come since the start.
        let is_healthy = what == What::Succeeded && kind.is_none() && self.attempts == 1;
        if is_healthy && self.started.is_none() && !event::listening() {
            return;
        }
        let mut event = self.event(what, kind, action);
        event.elapsed = self.started.map(|started| Time::now().since(started));
        self.send(event);
    }

    /// Hands the rest of the reporting over.
    pub(crate) fn take(&mut self) -> Reporter {
        let ended = std::mem::replace(&mut self.ended, true);
        Reporter { tool: self.tool.clone(), span: self.span.clone(), ended, ..*self }
    }

    fn event(&self, what: What, kind: Option<Kind>, action: Option<Action>) -> Event {
        let mut event = Event::new(what);
        event.tool = Some(self.tool.clone());
        event.call = self.call;
        event.attempt = Some(self.attempts);
        event.kind = kind;
        event.action = action;
        event
    }

    fn send(&self, event: Event) {
        self.span.in_scope(|| trace(&event));
        if self.call.is_some() {
            event::emit(event);
        }
    }
}

impl Drop for Reporter {
    fn drop(&mut self) {
        if !self.ended {
            self.end(What::Dropped, None, None);
        }
    }
}

pub(crate) fn breaker_changed(tool: Name, state: BreakerState, cool_down: Duration) {
    let mut event = Event::new(What::Breaker(state));
    event.tool = Some(tool);
    event.wait = (state == BreakerState::Open).then_some(cool_down);
    trace(&event);
    event::emit(event);
}

fn trace(event: &Event) {
    macro_rules! log {
        ($level:ident, $($rest:tt)*) => {
            tracing::event!(
                target: TARGET,
                Level::$level,
                tool = event.tool.as_deref(),
                attempt = event.attempt,
                kind = event.kind.map(Kind::name),
                action = event.action.map(Action::name),
                wait = event.wait.map(field::debug),
                $($rest)*
            )
        };
    }
    match &event.what {
        What::Recovering if event.wait.is_some() => log!(INFO, "retrying"),
        What::Recovering => log!(INFO, "recovering"),
        What::Hedged => log!(INFO, "hedging"),
        What::GaveUp(reason) => log!(WARN, ?reason, "gave up"),
        What::Refused => log!(WARN, "refused"),
        What::Breaker(BreakerState::Closed) => log!(INFO, "breaker closed"),
        What::Breaker(BreakerState::HalfOpen) => log!(INFO, "breaker half open"),
        What::Breaker(BreakerState::Open) => log!(WARN, "breaker opened"),
        What::Breaker(BreakerState::ForcedOpen) => log!(WARN, "breaker forced open"),
        _ => {}
    }
}

/// Something in how a tool is set up that its author should hear about, once.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Advice {
    UnknownError,
    NoRun,
    Unhashable,
}

#[cold]
pub(crate) fn advise(tool: &str, id: u64, advice: Advice) {
    /// Tools can be made at run time without end, and this many warnings make the point.
    const MOST: usize = 10_000;
    static GIVEN: Lock<BTreeSet<(u64, Advice)>> = Lock::new(BTreeSet::new());

    // Advice that nobody could hear is kept for when a subscriber is there.
    if !tracing::enabled!(target: TARGET, Level::WARN) {
        return;
    }
    let mut given = GIVEN.lock();
    if given.len() >= MOST || !given.insert((id, advice)) {
        return;
    }
    drop(given);
    let text = match advice {
        Advice::UnknownError => {
            "failed with an error of unknown kind, which is not retried; derive `Classify` for \
             the error, or add `classify = path` or `classify = any` to the attribute"
        }
        Advice::NoRun => {
            "has a loop guard but was called in a spawned task with no `Run`, so it sees only \
             that task's calls; if each call gets a task, wrap them in one `run.scope(..)`"
        }
        Advice::Unhashable => {
            "has an argument whose `Serialize` failed, so the loop guard cannot see the call; \
             leave the argument out with `ignore(..)`"
        }
    };
    tracing::warn!(target: TARGET, tool, "`{tool}` {text}");
}
