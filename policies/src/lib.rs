//! The policy language of `resilient-tools`: its vocabulary, parser and checker.
//!
//! Depend on `resilient-tools` instead. Only the items that it re-exports are stable; the rest of
//! this crate serves its macros, runtime and command, and may change in any release.

#![forbid(unsafe_code)]

mod action;
mod kind;
mod rules;

pub use action::{Action, Backoff, Jitter, Row, Step};
pub use kind::Kind;
pub use rules::{BreakerRule, ConcurrencyRule, GuardRule, MAX_DURATION, RateRule, Settings};
