//! One agent task: its loop history, budgets and failures.

mod account;
mod budget;
mod builder;
#[cfg(feature = "plan")]
mod carry;
mod cost;
pub(crate) mod failure;
mod halt;
mod keyed;
mod ledger;
mod records;
mod scope;
mod shared;
mod shortage;
mod spend;
mod summary;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use tokio::sync::Notify;

pub use budget::{Budget, Exhausted};
pub use builder::RunBuilder;
pub use cost::{Cost, ParseCostError, Price};
pub use failure::{Failure, FailureState, Transition};
pub use halt::Halt;
pub use keyed::Runs;
pub use ledger::{Ledger, Spend, Usage};
pub use scope::Scoped;
pub(crate) use scope::with_current;
pub(crate) use shared::Claim;
pub use shared::limits_cost;
pub use spend::Reservation;
pub use summary::{RunStatus, Summary};

use self::account::Account;
use self::records::Records;
use self::shortage::Shortage;
use crate::clock::Time;
use crate::event::{self, Event, Queue, What};
use crate::fleet::pool::Pool;
use crate::guard::History;
use crate::name::Name;
use crate::sync::Lock;

/// One agent task: its loop history, budgets and failures. A cheap `Clone` handle, equal to the
/// other handles of the same run.
///
/// Calls belong to the run inside whose [`scope`](Run::scope) or [`enter`](Run::enter) they are
/// made. The run ends with [`finish`](Run::finish), or when its last handle is dropped.
#[derive(Clone)]
pub struct Run(Arc<Inner>);

struct Inner {
    id: Name,
    parent: Option<Run>,
    account: Arc<Account>,
    /// The budget that it shares with other runs.
    pool: Option<Arc<Pool>>,
    prices: BTreeMap<String, Price>,
    halting: bool,
    /// Its own and its ancestors'.
    observers: Vec<Queue>,
    history: Arc<Lock<History>>,
    /// Shared by a whole family of runs, and told when any of them is halted or cancelled.
    changed: Arc<Notify>,
    cancelled: AtomicBool,
    /// Whether `state` has a halt, and whether it may have replans: a healthy call skips its lock.
    halted: AtomicBool,
    replanning: AtomicBool,
    state: Lock<State>,
}

#[derive(Default)]
struct State {
    halt: Option<Arc<Halt>>,
    /// By tool and row.
    replans: BTreeMap<(u64, u16), u32>,
    records: Records,
    shortage: Shortage,
    failed: bool,
    ended: bool,
    /// The part of the ledger that checkpoints know of.
    #[cfg(feature = "plan")]
    checkpointed: Ledger,
}

impl Run {
    /// A run with no limits.
    #[must_use]
    pub fn new() -> Run {
        Run::builder().build()
    }

    /// Sets up a run with an id, limits, prices or observers.
    pub fn builder() -> RunBuilder {
        RunBuilder::default()
    }

    /// A run for a sub-agent, with its own loop history and these limits of its own.
    ///
    /// It draws on this run's budgets, uses its prices and observers, and stops when it does. The
    /// child's `terminate` reaches this run; its `handoff` does not.
    #[must_use]
    pub fn child(&self, budget: Budget) -> Run {
        Run::builder().parent(self).budget(budget).build()
    }

    /// The run's name in events.
    #[must_use]
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// Tells the loop guard that the task has moved on, so that repeated calls are allowed again.
    pub fn progress(&self) {
        self.0.history.lock().progress();
    }

    /// The run's own limits.
    pub fn budget(&self) -> Budget {
        self.0.account.budget()
    }

    /// Replaces the run's own limits, as in `run.set_budget(run.budget().steps(50))`.
    pub fn set_budget(&self, budget: Budget) {
        self.0.account.set_budget(budget);
    }

    /// What this run and its children have used.
    #[must_use]
    pub fn ledger(&self) -> Ledger {
        self.0.account.ledger()
    }

    /// A record for each of this run's calls that had a failure, oldest first; the last 1,000.
    #[must_use]
    pub fn failures(&self) -> Vec<Failure> {
        self.0.state.lock().records.to_vec()
    }

    /// How the run stands.
    #[must_use]
    pub fn status(&self) -> RunStatus {
        self.0.status()
    }

    /// How the run stands, and what it has used.
    #[must_use]
    pub fn summary(&self) -> Summary {
        self.0.summary()
    }

    /// Notes that the task did not reach its goal, for the summary. Calls are still let through.
    pub fn mark_failed(&self) {
        self.0.state.lock().failed = true;
    }

    /// Ends the run: stops its clock, and gives its summary to its observers, once.
    pub fn finish(&self) -> Summary {
        self.0.end();
        self.summary()
    }

    pub(crate) fn history(&self) -> &Arc<Lock<History>> {
        &self.0.history
    }

    /// Whether anything hears of its calls that succeed.
    pub(crate) fn is_observed(&self) -> bool {
        self.0.is_observed()
    }

    pub(crate) fn emit(&self, event: Event) {
        self.0.emit(event);
    }

    /// Ends a run that was never used without a summary, which could be taken for its namesake's.
    fn discard(&self) {
        self.0.state.lock().ended = true;
    }

    fn lineage(&self) -> impl Iterator<Item = &Inner> {
        self.0.lineage()
    }
}

impl Inner {
    /// This run, then its ancestors.
    fn lineage(&self) -> impl Iterator<Item = &Inner> {
        std::iter::successors(Some(self), |run| run.parent.as_ref().map(|parent| &*parent.0))
    }

    fn emit(&self, mut event: Event) {
        self.state.lock().records.fold(&event);
        if self.is_observed() {
            event.run = Some(self.id.clone());
            event.parent = self.parent.as_ref().map(|parent| parent.0.id.clone());
            event::deliver(event, &self.observers);
        }
    }

    fn is_observed(&self) -> bool {
        !self.observers.is_empty() || event::listening()
    }

    fn status(&self) -> RunStatus {
        let halt = self.halt().map(|halt| halt.action());
        let exhausted = self.is_exhausted();
        let state = self.state.lock();
        match halt {
            Some(crate::Action::Terminate) => RunStatus::Terminated,
            _ if self.is_cancelled() => RunStatus::Cancelled,
            Some(_) => RunStatus::HandedOff,
            None if exhausted => RunStatus::BudgetExhausted,
            None if state.failed => RunStatus::Failed,
            None if state.ended => RunStatus::Completed,
            None => RunStatus::Running,
        }
    }

    fn summary(&self) -> Summary {
        let (status, halt) = (self.status(), self.halt().as_deref().cloned());
        let (ledger, elapsed) = (self.account.ledger(), self.account.elapsed(Time::now()));
        let state = self.state.lock();
        let (failures, first_failure) = (state.records.total, state.records.first_terminal.clone());
        Summary { status, ledger, elapsed, failures, first_failure, halt }
    }

    fn end(&self) {
        {
            let mut state = self.state.lock();
            if std::mem::replace(&mut state.ended, true) {
                return;
            }
            state.failed |= std::thread::panicking();
        }
        self.account.set_running(false, Time::now());
        if self.is_observed() {
            self.emit(Event::new(What::RunEnded(Arc::new(self.summary()))));
        }
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.end();
    }
}

impl Default for Run {
    fn default() -> Run {
        Run::new()
    }
}

impl PartialEq for Run {
    fn eq(&self, other: &Run) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Run {}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").field("id", &self.id()).field("status", &self.status()).finish()
    }
}
