//! What the rest of the runtime asks of the kit.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::environment::{self, FAULTS};
use super::faults::{Injection, cannot_fail};
use super::world::World;
use crate::Event;
use crate::clock::Time;
use crate::guard::History;
use crate::sync::Lock;

/// The id of the sandbox that this code is in.
#[inline]
pub(crate) fn sandbox() -> Option<u64> {
    World::current().map(|world| world.id)
}

/// How far the sandbox's clock is ahead of tokio's, in nanoseconds.
#[inline]
pub(crate) fn clock_ahead() -> i64 {
    World::current().map_or(0, |world| world.ahead.load(Ordering::Relaxed))
}

/// Moves the sandbox's clock on to `time`, if it is not there yet.
pub(crate) fn skip_to(time: Time) {
    if let Some(world) = World::current().filter(|_| time != Time::NEVER) {
        world.ahead.fetch_max(
            time.0.saturating_sub(Time::of_tokio(tokio::time::Instant::now()).0),
            Ordering::Relaxed,
        );
    }
}

/// The loop history of this thread in its sandbox.
pub(crate) fn thread_history() -> Option<Arc<Lock<History>>> {
    let world = World::current()?;
    Some(Arc::clone(world.histories.lock().entry(std::thread::current().id()).or_default()))
}

pub(crate) fn record(event: &Event) {
    if let Some(world) = World::current() {
        world.events.lock().push(event.clone());
    }
}

/// Whether the environment has anything to say about calls.
#[inline]
pub(crate) fn is_faulty() -> bool {
    FAULTS.is_some()
}

/// What is wrong with the faults in the environment.
pub(crate) fn mistake() -> Option<Arc<str>> {
    FAULTS.as_ref()?.as_ref().err().cloned()
}

/// Counts an attempt that starts now, and says what to do to it.
pub(crate) fn attempt(tool: &str, can_fail: bool) -> Injection {
    let mut injection = Injection::default();
    if let Some(world) = World::current() {
        *world.attempts.lock().entry(tool.to_owned()).or_default() += 1;
        world.faults.lock().draw(tool, can_fail, &mut injection);
    }
    if let Some(Ok(faults)) = &*FAULTS {
        let mut faults = faults.lock();
        let known = faults.unstoppable.len();
        faults.draw(tool, can_fail, &mut injection);
        if faults.unstoppable.len() > known {
            environment::complain(&cannot_fail(tool));
        }
    }
    injection
}
