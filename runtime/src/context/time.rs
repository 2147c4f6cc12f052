//! Time limits that a pause can move, and the signs of life that an `idle_timeout` waits for.
//!
//! A call's limits are kept in its working time: the clock's, less all that the call has spent
//! paused. So a pause changes no limit, only how they are read.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::time::Duration;

use super::{AttemptInfo, Context, SharedAttempt, SharedCall};
use crate::base::Time;
use crate::run::Run;

/// A call's waits for a person.
#[derive(Default)]
pub(super) struct Pauses {
    /// The attempt of each wait that is under way.
    waits: Vec<u32>,
    /// Since when there has been any.
    since: Option<Time>,
    /// The length of those that are over; `None` before the first begins.
    total: Option<Duration>,
    /// The call, which has a timer to stop and start.
    watcher: Option<Waker>,
}

impl SharedCall {
    /// Changes the pauses, and gives the [`lag`](Self::lag). An attempt that has lost cannot keep the
    /// next one paused.
    fn pauses<T>(&self, change: impl FnOnce(&mut Pauses) -> T) -> Option<Duration> {
        let mut pauses = self.pauses.lock();
        change(&mut pauses);
        pauses.waits.retain(|attempt| !self.gate.has_lost(*attempt));
        let has_changed = pauses.waits.is_empty() == pauses.since.is_some();
        if has_changed {
            let now = Time::now();
            let lasted = pauses.since.map_or(Duration::ZERO, |since| now.since(since));
            pauses.total = Some(pauses.total.unwrap_or_default() + lasted);
            pauses.since = pauses.since.is_none().then_some(now);
        }
        let behind = pauses.since.is_none().then(|| pauses.total.unwrap_or_default());
        let watcher = pauses.watcher.take_if(|_| has_changed);
        drop(pauses);
        watcher.into_iter().for_each(Waker::wake);
        behind
    }

    /// How far the call's working time is behind the clock; `None` while it is paused.
    pub(crate) fn lag(&self) -> Option<Duration> {
        self.pauses(|_| {})
    }

    /// [`lag`](Self::lag), and wakes `waker` when the call is next paused or resumed.
    pub(crate) fn watch_lag(&self, waker: &Waker) -> Option<Duration> {
        self.pauses(|pauses| {
            if !pauses.watcher.as_ref().is_some_and(|known| known.will_wake(waker)) {
                pauses.watcher = Some(waker.clone());
            }
        })
    }

    pub(crate) fn was_ever_paused(&self) -> bool {
        self.pauses.lock().total.is_some()
    }

    /// A limit in the call's working time, by the clock. A paused call has none.
    pub(crate) fn by_clock(&self, limit: Time) -> Time {
        if limit == Time::NEVER { limit } else { self.lag().map_or(Time::NEVER, |lag| limit + lag) }
    }

    fn working_now(&self) -> Time {
        let pauses = self.pauses.lock();
        pauses.since.unwrap_or_else(Time::now) - pauses.total.unwrap_or_default()
    }
}

impl SharedAttempt {
    /// When this attempt or one around it must be over, by the clock.
    pub(crate) fn time_limit(&self) -> Time {
        let limited = self.outward().take_while(|attempt| attempt.is_under_a_limit());
        let limits = limited.map(|attempt| attempt.call.by_clock(attempt.own_limit()));
        limits.min().unwrap_or(Time::NEVER)
    }

    pub(super) fn is_under_a_limit(&self) -> bool {
        self.call.is_limited_from_outside || self.own_limit() != Time::NEVER
    }

    pub(super) fn own_limit(&self) -> Time {
        Time(self.limit.load(Relaxed))
    }

    /// Notes a sign of life, which is also one of the attempts around it.
    pub(crate) fn heartbeat(&self) {
        let now = Time::now();
        for attempt in self.outward() {
            attempt.last_sign.store(now.0, Relaxed);
            if attempt.call.outer.is_some() && attempt.has_lost() {
                break;
            }
        }
    }

    pub(crate) fn last_sign(&self) -> Time {
        Time(self.last_sign.load(Relaxed))
    }
}

impl AttemptInfo {
    /// Sets the attempt's own limit, in working time.
    #[inline]
    pub(crate) fn set_limit(&mut self, limit: Time) {
        self.limit = limit;
        self.shared.iter().for_each(|shared| shared.limit.store(limit.0, Relaxed));
    }

    /// Starts the timeout's clock, unless that has been done.
    #[inline]
    pub(crate) fn start_clock(&mut self) {
        if let Some(timeout) = self.timeout.take() {
            let now = self.shared.as_ref().map_or_else(Time::now, |it| it.call.working_now());
            self.set_limit(self.limit.min(now + timeout));
        }
    }

    /// When this attempt or one around it must be over, by the clock.
    #[inline]
    pub(crate) fn time_limit(&self) -> Time {
        self.shared.as_ref().map_or(self.limit, |shared| shared.time_limit())
    }

    /// A limit in the working time of this attempt's call, by the clock.
    #[inline]
    pub(crate) fn by_clock(&self, limit: Time) -> Time {
        self.shared.as_ref().map_or(limit, |shared| shared.call.by_clock(limit))
    }
}

/// Waits for `future`, such as a person's answer, with the time limits of this call and those around
/// it stopped: `timeout`, `idle_timeout` and `deadline`.
///
/// A call that has paused starts no hedge, which would ask a second time. The run's clock stops
/// while none of its other calls works. Cancelling still ends the call.
///
/// Afterwards each limit goes on with what was left, and `idle_timeout` starts afresh. Calls beside
/// it keep their own limits. The run's clock stops while none of the run's other calls works, also
/// for a pause outside any call. A pause in a hook stops the calls around the hook's call; in
/// `repair` or `reduce_context`, that call's own `deadline` and its run's clock go on.
///
/// ```
/// use resilient_tools::{attempt, resilient};
/// use tokio::sync::oneshot;
///
/// #[resilient(timeout = "10s", write)]
/// async fn delete_branch(approval: oneshot::Receiver<bool>) -> Result<(), String> {
///     match attempt::paused(approval).await {
///         Ok(true) => Ok(()), // with what was left of the 10 s
///         _ => Err("permission denied".into()),
///     }
/// }
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() {
/// let (approve, approval) = oneshot::channel();
/// tokio::spawn(async {
///     tokio::time::sleep(std::time::Duration::from_secs(3600)).await;
///     approve.send(true)
/// });
/// assert_eq!(delete_branch(approval).await, Ok(()));
/// # }
/// ```
pub async fn paused<F: IntoFuture>(future: F) -> F::Output {
    let _pause = Pause::begin();
    future.await
}

/// One wait for a person, which ends when it is dropped.
struct Pause {
    attempts: Vec<Arc<SharedAttempt>>,
    run: Option<Run>,
}

impl Pause {
    fn begin() -> Pause {
        let Context { scope, attempt, .. } = Context::capture();
        let outward = std::iter::successors(attempt.shared, |inner| inner.call.outer.clone());
        let attempts: Vec<_> = outward.take_while(|attempt| !attempt.has_lost()).collect();
        for attempt in &attempts {
            attempt.call.pauses(|pauses| pauses.waits.push(attempt.number));
        }
        scope.run.iter().for_each(|run| run.count_waiting(true));
        Pause { attempts, run: scope.run }
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        let now = Time::now();
        for attempt in &self.attempts {
            // The wait for a sign of life starts afresh.
            attempt.last_sign.store(now.0, Relaxed);
            attempt.call.pauses(|Pauses { waits, .. }| {
                waits.iter().position(|wait| *wait == attempt.number).map(|at| waits.remove(at))
            });
        }
        self.run.iter().for_each(|run| run.count_waiting(false));
    }
}
