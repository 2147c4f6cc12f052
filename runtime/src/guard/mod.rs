//! The loop guard: what makes two calls the same, and whose history they go in.

mod history;

use std::cell::RefCell;
use std::hash::{BuildHasher, Hasher};
use std::sync::Arc;

use foldhash::quality::{FixedState, FoldHasher};
use resilient_tools_policies::GuardRule;
use serde::Serialize;
use tokio::task;

use self::history::Caller;
pub(crate) use self::history::{History, Loop};
use crate::call::Spec;
use crate::clock::Time;
use crate::fingerprint::{Digest, Fingerprint};
use crate::frame::Frame;
use crate::keyed::{Forgettable, Table};
use crate::report::{Advice, advise};
use crate::sync::Lock;
use crate::{Kind, attempt, run};

type Shared = Arc<Lock<History>>;

/// The histories of tasks that have no run. A task's end cannot be seen, so idle ones age out.
static TASKS: Table<task::Id, Lock<History>, 14_000> = Table::new();

thread_local! {
    static THREAD: Shared = Shared::default();
    /// Spares a task that keeps calling on one thread the table's lock.
    static LAST_TASK: RefCell<Option<(task::Id, Shared)>> = const { RefCell::new(None) };
}

impl Forgettable for Lock<History> {
    fn is_at_rest(&self) -> bool {
        true
    }
}

impl Digest for FoldHasher<'static> {
    #[inline]
    fn start() -> Self {
        FixedState::with_seed(0).build_hasher()
    }
}

/// A value that the loop guard can compare.
#[diagnostic::on_unimplemented(
    message = "`loop_guard` cannot compare values of type `{Self}`",
    label = "this type is not `Serialize`",
    note = "derive `serde::Serialize` for it, or leave the argument out with `ignore(name)`"
)]
pub trait Comparable {
    /// Adds the value to a call's identity.
    fn add_to(&self, identity: &mut Identity);
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + ?Sized> Comparable for T {
    #[inline]
    fn add_to(&self, identity: &mut Identity) {
        identity.whole &= identity.hash.add(self).is_ok();
    }
}

/// The hash of a tool and its arguments, as it is being worked out.
pub struct Identity {
    hash: Fingerprint<FoldHasher<'static>>,
    whole: bool,
}

impl Identity {
    /// Starts the identity of a call of this tool.
    #[inline]
    #[must_use]
    pub fn new(spec: &Spec) -> Identity {
        let mut identity = Identity { hash: Fingerprint::new(), whole: true };
        identity.hash.0.write_u64(spec.id());
        identity
    }

    /// The hash, unless a value could not be read.
    #[inline]
    #[must_use]
    pub fn finish(&self) -> Option<u64> {
        self.whole.then(|| self.hash.0.finish())
    }
}

/// A call's place in the history. Dropping it records the call's end.
#[derive(Default)]
pub struct Ticket {
    place: Option<(Shared, u64)>,
    ran: bool,
    result: Option<u64>,
}

impl Ticket {
    #[inline]
    pub(crate) fn take(spec: &Spec, rule: &GuardRule, identity: u64) -> Result<Ticket, Loop> {
        let Some(history) = current(spec) else { return Ok(Ticket::default()) };
        let caller = match Frame::current().attempt {
            0 => Caller::default(),
            attempt => Caller { call: Frame::update(attempt::serial), attempt },
        };
        let serial = history.lock().start(identity, caller, rule)?;
        Ok(Ticket { place: Some((history, serial)), ran: false, result: None })
    }

    /// The call was let through. Until then it leaves no trace.
    #[inline]
    pub fn ran(&mut self) {
        self.ran = true;
    }

    /// For `same_result`: the call returned this value.
    pub fn returned<T: ResultComparable + ?Sized>(&mut self, spec: &Spec, value: &T) {
        let mut identity = Identity::new(spec);
        value.add_result_to(&mut identity);
        self.result = identity.finish();
    }

    /// For `same_result`: the call failed. Failures of one kind are the same result.
    pub fn failed(&mut self, kind: Option<Kind>) {
        self.result = kind.filter(|_| self.ran).map(|kind| kind as u64);
    }
}

/// A result that `same_result` can compare.
#[diagnostic::on_unimplemented(
    message = "`same_result` cannot compare results of type `{Self}`",
    label = "the `Ok` type is not `Serialize`",
    note = "derive `serde::Serialize` for it, or drop `same_result` to judge by arguments alone"
)]
pub trait ResultComparable {
    /// Adds the value to a hash.
    fn add_result_to(&self, identity: &mut Identity);
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + ?Sized> ResultComparable for T {
    fn add_result_to(&self, identity: &mut Identity) {
        self.add_to(identity);
    }
}

impl Drop for Ticket {
    #[inline]
    fn drop(&mut self) {
        if let Some((history, serial)) = &self.place {
            let ended = self.ran.then(Time::now);
            history.lock().finish(*serial, ended, self.result);
        }
    }
}

/// The history of the current run, or else of the task or thread. `None` if the thread is ending.
#[inline]
fn current(spec: &Spec) -> Option<Shared> {
    if let Some(history) = run::with_current(|run| Arc::clone(run.history())) {
        return Some(history);
    }
    let Some(id) = task::try_id() else { return of_thread() };
    let known = LAST_TASK.try_with(|last| {
        last.borrow().as_ref().filter(|(task, _)| *task == id).map(|(_, known)| Arc::clone(known))
    });
    known.ok()?.or_else(|| {
        let history = TASKS.get(id, Lock::default);
        LAST_TASK.set(Some((id, Arc::clone(&history))));
        advise(&spec.name, spec.id(), Advice::NoRun);
        Some(history)
    })
}

#[inline]
fn of_thread() -> Option<Shared> {
    #[cfg(feature = "testing")]
    if let Some(history) = crate::testing::hooks::thread_history() {
        return Some(history);
    }
    THREAD.try_with(Arc::clone).ok()
}

/// An unguarded `write` succeeded.
pub(crate) fn progress() {
    let history = run::with_current(|run| Arc::clone(run.history()))
        .or_else(|| task::try_id().map_or_else(of_thread, |id| TASKS.find(id)));
    if let Some(history) = history {
        history.lock().progress();
    }
}
