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
//! | Protect a whole task | [`Run`], [`Budget`] |
//! | Wrap a tool that is known only at run time | [`Tool`], [`LoadedPolicy`] |
//! | See what happened | [`Observer`], [`Event`] |
//!
//! | Feature | Adds |
//! |---|---|
//! | `reqwest` | Classification of reqwest's errors and responses |
//! | `plan` | Steps with recovery and checkpoints |
//! | `metrics` | Counters and histograms through the `metrics` facade |
//! | `testing` | Isolated state, injected faults and contracts, for tests |

#![forbid(unsafe_code)]

extern crate self as resilient_tools;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;

pub mod arithmetic;
pub mod attempt;
#[cfg(feature = "plan")]
pub mod plan;
pub mod policies;
#[cfg(feature = "testing")]
pub mod testing;

mod breaker;
mod call;
mod chain;
mod classify;
mod clock;
mod engine;
mod event;
mod fingerprint;
mod fleet;
mod frame;
mod guard;
mod hooks;
mod jitter;
mod keyed;
mod label;
mod limits;
mod name;
mod parse;
mod policy;
mod report;
mod run;
mod stop;
mod sync;
mod tool;
mod wait;

pub use breaker::{Breaker, Circuit, Permit};
pub use chain::{Chain, Switch};
pub use classify::{Classifiable, Classified, Classify, Fault};
#[cfg(feature = "reqwest")]
pub use classify::{HttpError, ResponseExt};
pub use event::{BreakerState, Event, Events, GiveUp, Observer, What};
pub use jitter::seed_jitter;
pub use limits::{Concurrency, RateLimit, RetryBudget};
pub use policy::{Decision, Policy, PolicyFor};
pub use resilient_tools_macros::{
    Classify, breaker, concurrency, policy, rate_limit, resilient, retry_budget,
};
pub use resilient_tools_policies::{Action, Backoff, Jitter, Kind, Step};
pub use run::{
    Budget, Cost, Exhausted, Failure, FailureState, Halt, Ledger, ParseCostError, Price,
    Reservation, Run, RunBuilder, RunStatus, Runs, Scoped, Spend, Summary, Transition, Usage,
};
pub use stop::Stop;
pub use tool::{AnyPolicy, AnyPolicyFor, LoadedPolicy, PolicyError, Tool, ToolBuilder, ToolCall};
