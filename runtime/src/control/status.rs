//! What breakers and limits show of their state. Keys are counted, never named.

use serde::Serialize;

use crate::types::BreakerState;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct BreakerStatus {
    /// For calls without a key.
    pub(crate) state: BreakerState,
    /// The circuits of its keys and models.
    pub(crate) circuits: CircuitCounts,
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct CircuitCounts {
    closed: usize,
    open: usize,
    half_open: usize,
    forced_open: usize,
}

impl FromIterator<BreakerState> for CircuitCounts {
    fn from_iter<I: IntoIterator<Item = BreakerState>>(states: I) -> CircuitCounts {
        let mut counts = CircuitCounts::default();
        for state in states {
            *match state {
                BreakerState::Closed => &mut counts.closed,
                BreakerState::Open => &mut counts.open,
                BreakerState::HalfOpen => &mut counts.half_open,
                BreakerState::ForcedOpen => &mut counts.forced_open,
                BreakerState::Unknown => continue,
            } += 1;
        }
        counts
    }
}

/// Its counts, like those below, are over all keys.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct ConcurrencyStatus {
    pub(crate) in_use: u64,
    pub(crate) waiting: u64,
    pub(crate) keys: usize,
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct RateStatus {
    pub(crate) waiting: u64,
    pub(crate) keys: usize,
}

/// The calls and retries that are recent enough to count.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct RetryStatus {
    pub(crate) calls: u64,
    pub(crate) retries: u64,
    pub(crate) keys: usize,
}
