//! One attribute makes an agent's tool function survive a bad day.

#![forbid(unsafe_code)]

extern crate self as resilient_tools;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;

mod classify;

mod clock;
mod frame;
mod name;
mod stop;
mod sync;

mod event;

pub mod arithmetic;
pub mod attempt;
mod breaker;
mod call;
mod chain;
mod engine;
mod fingerprint;
mod fleet;
mod guard;
mod hooks;
mod jitter;
mod keyed;
mod label;
mod limits;
mod parse;
#[cfg(feature = "plan")]
pub mod plan;
pub mod policies;
mod policy;
mod report;
mod run;
#[cfg(feature = "testing")]
pub mod testing;
mod tool;
mod wait;

pub use classify::{Classifiable, Classified, Classify, Fault};
#[cfg(feature = "reqwest")]
pub use classify::{HttpError, ResponseExt};
pub use resilient_tools_macros::Classify;

pub use resilient_tools_policies::{Action, Backoff, Jitter, Kind, Step};
pub use stop::Stop;

pub use policy::{Decision, Policy, PolicyFor};
pub use resilient_tools_macros::policy;

pub use event::{BreakerState, Event, Events, GiveUp, Observer, What};
pub use run::{
    Budget, Cost, Exhausted, Failure, FailureState, Halt, Ledger, ParseCostError, Price,
    Reservation, Run, RunBuilder, RunStatus, Runs, Scoped, Spend, Summary, Transition, Usage,
};

pub use breaker::{Breaker, Circuit, Permit};
pub use chain::{Chain, Switch};
pub use jitter::seed_jitter;
pub use limits::{Concurrency, RateLimit, RetryBudget};
pub use resilient_tools_macros::{breaker, concurrency, rate_limit, resilient, retry_budget};
pub use tool::{AnyPolicy, AnyPolicyFor, LoadedPolicy, PolicyError, Tool, ToolBuilder, ToolCall};
