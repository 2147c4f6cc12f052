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

pub use classify::{Classifiable, Classified, Classify, Fault};
pub use resilient_tools_macros::Classify;

pub use resilient_tools_policies::{Action, Backoff, Jitter, Kind, Step};
pub use stop::Stop;

pub use event::{BreakerState, Event, GiveUp, What};
