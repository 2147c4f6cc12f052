//! The macros of `resilient-tools`. Depend on that crate, which re-exports and documents them.

#![forbid(unsafe_code)]
