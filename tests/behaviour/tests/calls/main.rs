//! What one call does. No test here installs a subscriber or an observer, since either takes every
//! call of the process off its fast path.

mod allocations;
mod attempt;
mod blocking;
mod breaker;
mod endings;
mod guard;
mod histories;
mod nesting;
mod probes;
mod retry;
mod short_cuts;
mod time_limits;
