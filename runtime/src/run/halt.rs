//! Halting, resuming and cancelling, and what a call asks of its run.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::account::{Draw, ToolCall};
use super::{Inner, Run, scope};
use crate::clock::Time;
use crate::event::{Event, What};
use crate::name::Name;
use crate::stop::Cause;
use crate::{Action, Kind, Stop};

/// Why a run is halted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Halt {
    tool: Name,
    kind: Kind,
    terminated: bool,
}

impl Halt {
    /// The tool, or the step of a plan, whose failure halted the run.
    #[must_use]
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// How it failed.
    #[must_use]
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// `handoff` or `terminate`.
    #[must_use]
    pub fn action(&self) -> Action {
        if self.terminated { Action::Terminate } else { Action::Handoff }
    }
}

impl fmt::Display for Halt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outcome = if self.terminated { "terminated" } else { "handed to a person" };
        write!(f, "{outcome} after `{}` failed with {}", self.tool(), self.kind)
    }
}

impl Run {
    /// Stops the attempts and waits of this run and its children, for good. Later calls get
    /// `cancelled`. A sync body that is running is not interrupted.
    pub fn cancel(&self) {
        if !self.0.cancelled.swap(true, Ordering::SeqCst) {
            self.0.changed.notify_waiters();
            self.0.emit(Event::new(What::RunCancelled));
        }
    }

    /// Whether this run or an ancestor was cancelled.
    #[must_use]
    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled()
    }

    /// Why this run or an ancestor is halted, if it is.
    #[must_use]
    pub fn halt(&self) -> Option<Halt> {
        self.0.halt().as_deref().cloned()
    }

    /// Waits until this run or an ancestor is halted or cancelled.
    pub fn stopped(&self) -> impl Future<Output = ()> + Send + Sync + use<> {
        self.interrupted(true)
    }

    /// Ends this run's `handoff`, and returns whether there was one. The loop history and the
    /// counts of `replan` start afresh. A `terminate` cannot be resumed.
    pub fn resume(&self) -> bool {
        {
            let mut state = self.0.state.lock();
            if state.halt.take_if(|halt| !halt.terminated).is_none() {
                return false;
            }
            self.0.halted.store(false, Ordering::SeqCst);
            state.replans.clear();
            self.0.account.set_running(true, Time::now());
        }
        self.progress();
        self.0.emit(Event::new(What::RunResumed));
        true
    }

    /// Lets one call in, and counts it.
    pub(crate) fn admit(
        &self,
        tool: &Name,
        id: u64,
        is_step: bool,
        max_calls: Option<u32>,
    ) -> Result<(), Stop> {
        let call = Some(ToolCall { name: tool, id, max_calls });
        self.draw(|| tool.clone(), Draw { step: is_step, call, ..Draw::default() })
    }

    /// Whether an attempt would be allowed after this wait.
    pub(crate) fn check(&self, tool: &Name, wait: Duration) -> Result<(), Stop> {
        self.draw(|| tool.clone(), Draw { wait, ..Draw::default() })
    }

    pub(super) fn draw(&self, tool: impl FnOnce() -> Name, draw: Draw<'_>) -> Result<(), Stop> {
        let cause = if self.is_cancelled() {
            Cause::Cancelled
        } else if let Some(halt) = self.0.halt() {
            Cause::Halted { halt }
        } else if let Err((budget, by)) = self.0.account.draw(draw, Time::now) {
            self.refused(budget, by, &draw)
        } else {
            return Ok(());
        };
        Err(Stop::new(tool(), cause))
    }

    /// Resolves once this run or an ancestor is cancelled or, if `halts_too`, halted.
    pub(crate) fn interrupted(
        &self,
        halts_too: bool,
    ) -> impl Future<Output = ()> + Send + Sync + use<> {
        let run = self.clone();
        async move {
            loop {
                // Made before the check, since it hears every `notify_waiters` from then on.
                let changed = run.0.changed.notified();
                if run.is_cancelled() || halts_too && run.0.halt().is_some() {
                    return;
                }
                changed.await;
            }
        }
    }

    /// The `replan`s that this row has taken since the tool last succeeded.
    pub(crate) fn replans(&self, id: u64, row: u16) -> u32 {
        self.0.state.lock().replans.get(&(id, row)).copied().unwrap_or(0)
    }

    pub(crate) fn replanned(&self, id: u64, row: u16) {
        let mut state = self.0.state.lock();
        let taken = state.replans.entry((id, row)).or_default();
        *taken = taken.saturating_add(1);
        self.0.replanning.store(true, Ordering::SeqCst);
    }

    pub(crate) fn succeeded(&self, id: u64) {
        if self.0.replanning.load(Ordering::SeqCst) {
            let mut state = self.0.state.lock();
            state.replans.retain(|(tool, _), _| *tool != id);
            self.0.replanning.store(!state.replans.is_empty(), Ordering::SeqCst);
        }
    }

    /// Hears the action with which a failed call ended, and halts where that is due.
    pub(crate) fn decided(&self, tool: &Name, kind: Kind, action: Action) {
        scope::note_decision(action);
        let (terminated, reach) = match action {
            Action::Handoff => (false, 1),
            Action::Terminate => (true, usize::MAX),
            _ => return,
        };
        let halt = Arc::new(Halt { tool: tool.clone(), kind, terminated });
        for run in self.lineage().take(reach).filter(|run| run.halting) {
            run.set_halt(&halt);
        }
    }
}

impl Inner {
    pub(super) fn is_cancelled(&self) -> bool {
        self.lineage().any(|run| run.cancelled.load(Ordering::SeqCst))
    }

    /// The nearest `terminate`, or else the nearest `handoff`.
    pub(super) fn halt(&self) -> Option<Arc<Halt>> {
        self.lineage()
            .filter(|run| run.halted.load(Ordering::SeqCst))
            .filter_map(|run| run.state.lock().halt.clone())
            .min_by_key(|halt| !halt.terminated)
    }

    /// The first reason stands, unless a `terminate` follows a `handoff`.
    fn set_halt(&self, halt: &Arc<Halt>) {
        {
            let mut state = self.state.lock();
            if state.halt.as_ref().is_some_and(|first| first.terminated || !halt.terminated) {
                return;
            }
            state.halt = Some(Arc::clone(halt));
            self.halted.store(true, Ordering::SeqCst);
            self.account.set_running(halt.terminated, Time::now());
        }
        self.changed.notify_waiters();
        self.emit(Event {
            tool: Some(halt.tool.clone()),
            kind: Some(halt.kind),
            action: Some(halt.action()),
            ..Event::new(What::RunHalted)
        });
    }
}
