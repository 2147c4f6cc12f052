//! What happened to a call, for observers, metrics and logs.

use std::time::Duration;

use crate::name::Name;
use crate::{Action, Kind};

/// Something that happened to a call, a breaker or a run.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub(crate) what: What,
    /// The tool or, for a breaker used without one, the breaker.
    pub(crate) tool: Option<Name>,
    /// The same for all events of one call.
    pub(crate) call: Option<u64>,
    pub(crate) attempt: Option<u32>,
    pub(crate) kind: Option<Kind>,
    pub(crate) action: Option<Action>,
    pub(crate) wait: Option<Duration>,
    /// For the last event of a call, how long the call took.
    pub(crate) elapsed: Option<Duration>,
}

impl Event {
    pub(crate) fn new(what: What) -> Event {
        Event {
            what,
            tool: None,
            call: None,
            attempt: None,
            kind: None,
            action: None,
            wait: None,
            elapsed: None,
        }
    }
}

/// The sort of an [`Event`]. A call ends in one of `Succeeded`, `GaveUp`, `Refused` and `Dropped`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum What {
    /// The call returned `Ok`. If its fallback answered, the action is `fallback`.
    Succeeded,
    /// An attempt failed or was refused, and the call goes on: the action is a retry,
    /// `reduce_context`, `switch_model` or `fallback`.
    Recovering,
    /// A slow attempt was joined by a second one.
    Hedged,
    /// The call ended with the error of its last attempt.
    GaveUp(GiveUp),
    /// The call ended with a refusal.
    Refused,
    /// The call's future was dropped, or its body panicked.
    Dropped,
    /// A breaker changed to this state.
    Breaker(BreakerState),
}

/// Why a failed call did not run again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum GiveUp {
    /// The policy does not retry this fault.
    Policy,
    /// Its retries or attempts were used up.
    Attempts,
    /// The next attempt could not start before the deadline.
    Deadline,
    /// The server asked for no retry, or for a wait above `max_retry_after`.
    ServerHint,
    /// The breaker is open, or the call was its probe.
    Breaker,
    /// The retry budget had no room.
    RetryBudget,
    /// A call inside it had already retried this fault, or escalated it.
    Nested,
    /// A `write` that is not `idempotent` had run inside it.
    Write,
    /// Its run is halted, cancelled or out of budget.
    Run,
}

/// Whether a breaker lets calls through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BreakerState {
    /// Calls go through.
    Closed,
    /// Calls are refused until the cool-down is over.
    Open,
    /// The cool-down is over: one probe goes through.
    HalfOpen,
    /// Calls are refused until the breaker is reset.
    ForcedOpen,
}
