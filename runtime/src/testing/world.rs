//! What a sandbox holds, and which one the code on this thread is in.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};
use std::thread::ThreadId;

use super::faults::Faults;
use crate::Event;
use crate::guard::History;
use crate::hooks::{self, Hook};
use crate::sync::Lock;

thread_local! {
    /// The innermost is last. It is a list so that sandboxes may be dropped in any order.
    static ENTERED: RefCell<Vec<Arc<World>>> = const { RefCell::new(Vec::new()) };
}

pub(super) struct World {
    pub(super) id: u64,
    /// How far its clock is ahead of tokio's, in nanoseconds.
    pub(super) ahead: AtomicI64,
    pub(super) faults: Lock<Faults>,
    pub(super) events: Lock<Vec<Event>>,
    pub(super) attempts: Lock<BTreeMap<String, u32>>,
    /// A task's loop history ends with the task, but a thread may serve many tests.
    pub(super) histories: Lock<HashMap<ThreadId, Arc<Lock<History>>>>,
    /// Keeps every call off the healthy path, which knows nothing of sandboxes.
    _hook: Hook,
}

impl World {
    pub(super) fn new() -> Arc<World> {
        static IDS: AtomicU64 = AtomicU64::new(0);
        Arc::new(World {
            id: IDS.fetch_add(1, Ordering::Relaxed),
            ahead: AtomicI64::new(0),
            faults: Lock::default(),
            events: Lock::default(),
            attempts: Lock::default(),
            histories: Lock::default(),
            _hook: Hook::new(),
        })
    }

    #[inline]
    pub(super) fn current() -> Option<Arc<World>> {
        if !hooks::active() {
            return None;
        }
        ENTERED.try_with(|entered| entered.borrow().last().cloned()).ok().flatten()
    }

    pub(super) fn enter(self: &Arc<World>) -> Entered {
        // While a thread ends its locals may be gone, and then there is no sandbox to be in.
        let _ = ENTERED.try_with(|entered| entered.borrow_mut().push(Arc::clone(self)));
        Entered { world: Arc::clone(self), on_this_thread: std::marker::PhantomData }
    }
}

/// Keeps this thread in a world.
pub(super) struct Entered {
    pub(super) world: Arc<World>,
    on_this_thread: std::marker::PhantomData<std::sync::MutexGuard<'static, ()>>,
}

impl Drop for Entered {
    fn drop(&mut self) {
        let _ = ENTERED.try_with(|entered| {
            let mut entered = entered.borrow_mut();
            if let Some(place) = entered.iter().rposition(|world| world.id == self.world.id) {
                entered.remove(place);
            }
        });
    }
}
