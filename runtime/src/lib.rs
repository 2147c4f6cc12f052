//! One attribute makes an agent's tool function survive a bad day.
//!
//! ```
//! use resilient_tools::{attempt, resilient};
//!
//! #[resilient(retry = "backoff(0.1,10,full_jitter)", breaker = "3/30s", loop_guard = 3)]
//! fn search(query: &str) -> Result<usize, String> {
//!     if attempt::number() == Some(1) { Err("connection reset".into()) } else { Ok(query.len()) }
//! }
//!
//! assert_eq!(search("printer"), Ok(7));
//! assert_eq!(search("printer"), Ok(7));
//! assert!(search("printer").unwrap_err().contains("you are repeating yourself"));
//! ```
//!
//! | To | See |
//! |---|---|
//! | Protect a function | [`#[resilient]`](resilient), and [`Stop`] for its refusals |
//! | Say what went wrong | [`Kind`], [`Fault`], [`Classify`](trait@Classify) |
//! | Choose what to do about it | [`policy!`], [`policies`] |
//! | Share state among tools | [`Breaker`], [`RateLimit`], [`Concurrency`], [`RetryBudget`], [`Chain`] |
//! | Commit an attempt, or spawn from one | [`attempt`] |
//! | Protect a whole task | [`Run`], [`Budget`] |
//! | Wrap a tool that is known only at run time | [`Tool`], [`LoadedPolicy`] |
//! | List the tools, retune one, switch one off | [`tools`], [`Overrides`] |
//! | See what happened | [`Observer`], [`Event`] |
//!
//! | Feature | Adds |
//! |---|---|
//! | `reqwest` | Classification of reqwest's errors and responses; server-sent events |
//! | `plan` | Steps with recovery and checkpoints |
//! | `metrics` | Counters and histograms through the `metrics` facade |
//! | `testing` | Isolated state, injected faults and contracts, for tests |

#![forbid(unsafe_code)]

extern crate self as resilient_tools;

#[doc(hidden)]
#[path = "expand/mod.rs"]
pub mod __private;
#[cfg(feature = "plan")]
pub mod plan;
#[cfg(feature = "testing")]
pub mod testing;

#[allow(unnameable_types, reason = "its `pub` items serve only macro output")]
mod base;
#[allow(unnameable_types, reason = "its `pub` items serve only macro output")]
mod call;
mod classify;
#[allow(unnameable_types, reason = "its `pub` items serve only macro output")]
mod context;
mod control;
mod event;
mod fleet;
mod policy;
mod run;
mod tool;
mod types;

// These are files of their own for the sake of their public paths.
pub mod arithmetic;
pub mod attempt;
pub mod policies;

/// What stands in the bounds of public functions. Name these only to write such a bound yourself.
///
/// ```
/// use resilient_tools::bounds::{Header, Typed};
/// use resilient_tools::{Classifiable, Fault, Kind};
///
/// fn throttled(headers: impl IntoIterator<Item: Header>) -> Fault {
///     Fault::from_http(429, headers, "")
/// }
///
/// fn kind_of(error: &impl Classifiable<Typed>) -> Kind {
///     error.fault().kind()
/// }
///
/// assert_eq!(kind_of(&throttled([("retry-after", "7")])), Kind::RateLimited);
/// ```
pub mod bounds {
    pub use crate::classify::{DynError, Dynamic, Header, Typed};
    pub use crate::control::Models;
}

pub use base::random::seed_jitter;
pub use classify::{Classifiable, Classified, Classify};
#[cfg(feature = "reqwest")]
pub use classify::{HttpError, ResponseExt, ServerEvent, ServerEvents};
pub use context::Scoped;
pub use control::{Breaker, Chain, Circuit, Concurrency, Permit, RateLimit, RetryBudget, Switch};
pub use event::{Event, Events, Observer, What};
pub use policy::{AnyPolicy, AnyPolicyFor, Decision, LoadedPolicy, Policy, PolicyError, PolicyFor};
pub use resilient_tools_macros::{
    Classify, breaker, concurrency, policy, rate_limit, resilient, retry_budget,
};
pub use run::{Budget, Period, Reservation, Run, RunBuilder, Runs, SharedBudget};
pub use tool::{
    HookedCall, Overrides, OverridesWatch, Tool, ToolBuilder, ToolCall, ToolStatus, tools,
};
pub use types::{
    Action, Allowance, Backoff, Balance, BreakerState, Cost, Exhausted, Failure, FailureState,
    Fault, GiveUp, Halt, Jitter, Kind, Ledger, ModelId, ParseCostError, Price, RunStatus, Spend,
    Step, Stop, Summary, Transition, Usage, UsageReader,
};
