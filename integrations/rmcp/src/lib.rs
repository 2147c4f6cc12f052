//! `resilient-tools` in a server built on [`rmcp`], the official MCP SDK.
//!
//! rmcp runs each request in a task of its own, and goes on with it after the client cancels.
//! [`Callers`] puts each call in its caller's run and ends it on cancellation. [`ToolError`] and
//! [`refuse`] bring a refusal to the model as a result that it can read.

#![forbid(unsafe_code)]

mod callers;
mod error;

pub use callers::Callers;
pub use error::{ToolError, classify, refuse};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/rmcp.md")]
struct Manual;
