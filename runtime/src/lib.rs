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

mod guard;
mod hooks;
pub mod policies;
mod policy;
mod run;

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
