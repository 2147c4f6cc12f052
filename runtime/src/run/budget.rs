//! The limits of a run.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Cost;

/// The limits of a run. None is set by default, and reaching one exactly is allowed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Budget {
    pub(crate) steps: Option<u64>,
    pub(crate) tokens: Option<u64>,
    pub(crate) cost: Option<Cost>,
    pub(crate) time: Option<Duration>,
    pub(crate) calls: BTreeMap<String, u32>,
}

impl Budget {
    /// No limits.
    pub fn new() -> Budget {
        Budget::default()
    }

    /// The most outermost `#[resilient]` calls. Retries and the calls inside a call are not steps.
    pub fn steps(mut self, limit: u64) -> Budget {
        self.steps = Some(limit);
        self
    }

    /// The most input, output and cached tokens together.
    pub fn tokens(mut self, limit: u64) -> Budget {
        self.tokens = Some(limit);
        self
    }

    /// The most that the run may cost.
    pub fn cost(mut self, limit: Cost) -> Budget {
        self.cost = Some(limit);
        self
    }

    /// How long after the run was made an attempt may still start. Time spent waiting for a person
    /// after a `handoff` does not count.
    pub fn time(mut self, limit: Duration) -> Budget {
        self.time = Some(limit);
        self
    }

    /// The most calls of the tool of this name, in place of its own `max_calls`.
    pub fn max_calls(mut self, tool: impl Into<String>, limit: u32) -> Budget {
        self.calls.insert(tool.into(), limit);
        self
    }
}

/// The limit that refused a call or a reservation, and how much of it was used or reserved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "of", rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "every variant has the same two fields")]
pub enum Exhausted {
    /// [`Budget::steps`].
    #[non_exhaustive]
    Steps { limit: u64, used: u64 },
    /// [`Budget::tokens`].
    #[non_exhaustive]
    Tokens { limit: u64, used: u64 },
    /// [`Budget::cost`].
    #[non_exhaustive]
    Cost { limit: Cost, used: Cost },
    /// [`Budget::time`].
    #[non_exhaustive]
    Time { limit: Duration, used: Duration },
    /// One tool's `max_calls`.
    #[non_exhaustive]
    Calls { limit: u32, used: u32 },
}

impl fmt::Display for Exhausted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Exhausted::Steps { limit, used } => write!(f, "{used} of {limit} steps used"),
            Exhausted::Tokens { limit, used } => write!(f, "{used} of {limit} tokens used"),
            Exhausted::Cost { limit, used } => write!(f, "{used} of {limit} spent"),
            Exhausted::Time { limit, used } => write!(f, "{used:.1?} of {limit:?} used"),
            Exhausted::Calls { limit, used } => write!(f, "{used} of {limit} calls used"),
        }
    }
}
