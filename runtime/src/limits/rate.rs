//! A limit on how often attempts start.
//!
//! Starts are spaced evenly, so that no window of the period ever holds more than the limit and the
//! burst. Callers queue for their turn, and one that leaves the queue takes no turn with it.

use std::fmt;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use resilient_tools_policies::RateRule;
use tokio::sync::Mutex;

use super::{Hold, InQueue, Patience};
use crate::clock::Time;
use crate::fleet::Identity;
use crate::fleet::backend::{Backend, Id, Pace, Turn};
use crate::keyed::{Forgettable, Held, Key, Keyed};
use crate::label::{Label, Site};
use crate::sync::Lock;
use crate::wait::Timers;

/// How late a queued call may wake without the lost time being lost to the queue. Timers tick in
/// milliseconds, so without this no rate above 1,000 a second could be reached.
const CATCH_UP: Duration = Duration::from_millis(5);

/// A rate limit that several tools can share. Make one with [`rate_limit!`](crate::rate_limit),
/// or parse its rule at run time.
pub struct RateLimit {
    rule: RateRule,
    label: Label,
    identity: Identity,
    schedule: Keyed<Schedule>,
}

struct Schedule {
    /// When the next attempt may start if there is no burst to draw on.
    next: Lock<Time>,
    /// Held by the first call in the queue; tokio's is fair.
    front: Mutex<()>,
    waiting: AtomicU32,
    hold: Hold,
}

impl RateLimit {
    #[doc(hidden)]
    #[must_use]
    pub const fn __new(rule: RateRule, site: Site) -> RateLimit {
        RateLimit::labelled(rule, Label::Site(site))
    }

    pub(crate) const fn labelled(rule: RateRule, label: Label) -> RateLimit {
        RateLimit { rule, label, identity: Identity::new(), schedule: Keyed::new(Schedule::new()) }
    }

    /// Gives it a name. In a fleet, rate limits of one name share their state.
    ///
    /// One that is a `static` is known by its path without this. Any other stays in its process.
    #[must_use]
    pub const fn named(mut self, name: &'static str) -> RateLimit {
        // A const function cannot drop them.
        std::mem::forget(std::mem::replace(&mut self.label, Label::Given(name)));
        std::mem::forget(std::mem::replace(&mut self.identity, Identity::new()));
        self
    }

    pub(crate) fn turns(&self, key: Option<Key>) -> Turns<'_> {
        Turns { limit: self, key, schedule: self.schedule.get(key, Schedule::new) }
    }
}

impl fmt::Debug for RateLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RateLimit").field(&self.label.name()).field(&self.rule).finish()
    }
}

impl Schedule {
    const fn new() -> Schedule {
        Schedule {
            next: Lock::new(Time::LONG_AGO),
            front: Mutex::const_new(()),
            waiting: AtomicU32::new(0),
            hold: Hold::new(),
        }
    }
}

impl Forgettable for Schedule {
    fn is_at_rest(&self) -> bool {
        self.hold.until().max(*self.next.lock()) <= Time::now()
    }
}

/// The part of a rate limit that serves one key.
#[derive(Clone)]
pub(crate) struct Turns<'a> {
    limit: &'a RateLimit,
    key: Option<Key>,
    schedule: Held<'a, Schedule>,
}

/// A turn that was taken, known by where it left the schedule.
#[derive(Clone, Copy)]
pub(crate) struct Taken(Time);

impl<'a> Turns<'a> {
    pub(crate) fn hold(&self) -> &Hold {
        &self.schedule.hold
    }

    /// Takes a turn if one is free and nobody is waiting for it.
    pub(crate) fn try_take(&self, now: Time) -> Option<Taken> {
        let mut next = self.schedule.next.lock();
        let free = self.schedule.waiting.load(Ordering::Relaxed) == 0 && self.due(*next) <= now;
        free.then(|| {
            *next = now.max(*next) + self.spacing();
            Taken(*next)
        })
    }

    /// Gives back a turn that no attempt used, unless a later one has been taken.
    pub(crate) fn give_back(&self, Taken(end): Taken) {
        let mut next = self.schedule.next.lock();
        if *next == end {
            *next = end - self.spacing();
        }
    }

    /// When the turn of a call that joins the queue now would come.
    pub(crate) fn estimate(&self, now: Time) -> Time {
        let ahead = self.schedule.waiting.load(Ordering::Relaxed);
        self.due(*self.schedule.next.lock()).max(now) + self.spacing().saturating_mul(ahead)
    }

    /// Waits for a turn and takes it, or gives the end of a hold that is too long to wait for.
    pub(crate) async fn take(
        self,
        arrived: Time,
        patience: Patience,
        timers: Timers,
    ) -> Result<Taken, Time> {
        let schedule = &*self.schedule;
        let _in_queue = InQueue::join(&schedule.waiting);
        let _front = schedule.front.lock().await;
        let mut reached = Time::now();
        loop {
            let held_until = schedule.hold.until();
            if reached < held_until && !patience.lasts(held_until, reached) {
                return Err(held_until);
            }
            let due = {
                let mut next = schedule.next.lock();
                // The queue stands still during a hold, or it would all start together afterwards.
                let due = self.due(*next).max(held_until);
                if due <= reached {
                    let start = due.max(arrived).max(reached - CATCH_UP);
                    *next = start.max(*next) + self.spacing();
                    return Ok(Taken(*next));
                }
                due
            };
            timers.sleep_until(due).await;
            reached = due.max(Time::now());
        }
    }

    /// If the limit is shared, asks for the fleet's turn, which a call needs after its own. The
    /// future gives the moment of that turn as `Err` if it is not before `limit`, and nothing if a
    /// hold has come between.
    pub(crate) fn take_shared(
        &self,
        now: Time,
        limit: Time,
    ) -> Option<impl Future<Output = Result<Option<Time>, Time>> + use<'a>> {
        let (backend, id) = self.shared()?;
        let (reply, turns) = (backend.turn(id, self.pace(), limit.since(now)), self.clone());
        Some(async move {
            let (turn, now) = (reply.await, Time::now());
            match turn {
                Ok(Turn::Taken(wait)) if !wait.is_zero() => {
                    // The rest of the queue stays here, where leaving it costs the fleet no turn.
                    let mut next = turns.schedule.next.lock();
                    *next = (now + wait + turns.pace().lead).max(*next);
                    Ok(Some(now + wait))
                }
                Ok(Turn::TooLate(wait)) => Err(now + wait),
                Ok(Turn::Held(hold)) => {
                    turns.hold().extend(now + hold);
                    Ok(None)
                }
                Ok(Turn::Taken(_)) | Err(_) => Ok(Some(Time::LONG_AGO)),
            }
        })
    }

    /// Counts an attempt that could not wait for the fleet's turn against the turns to come.
    pub(crate) fn owe_shared(&self) {
        if let Some((backend, id)) = self.shared() {
            backend.turn(id, self.pace(), Duration::MAX);
        }
    }

    pub(crate) fn hold_shared(&self, hold: Duration) {
        if let Some((backend, id)) = self.shared() {
            backend.hold_turns(id, hold);
        }
    }

    fn shared(&self) -> Option<(&'static dyn Backend, Id)> {
        self.limit.identity.shared(&self.limit.label, self.key)
    }

    fn pace(&self) -> Pace {
        let spacing = self.spacing();
        Pace { spacing, lead: spacing.saturating_mul(self.limit.rule.burst.saturating_sub(1)) }
    }

    fn spacing(&self) -> Duration {
        let RateRule { calls, per, .. } = self.limit.rule;
        Duration::from_nanos_u128(per.as_nanos().div_ceil(calls.max(1).into()))
    }

    /// When an attempt may start, with the burst drawn on.
    fn due(&self, next: Time) -> Time {
        next - self.pace().lead
    }
}
