//! Shares the breakers, rate limits and budgets of [`resilient_tools`] among processes, through
//! Redis or Valkey, and keeps plans' checkpoints there.
//!
//! ```no_run
//! resilient_tools_redis::join("redis://127.0.0.1:6379")?;
//! # Ok::<(), resilient_tools_redis::JoinError>(())
//! ```
//!
//! The processes that join one server under one prefix are a fleet.
//!
//! Annotated tools do not change. A healthy call through a shared breaker makes no round trip, and
//! while the server is slow or down, breakers and rate limits go by their own process's state.

#![forbid(unsafe_code)]

mod budgets;
mod builder;
mod error;
mod format;
mod link;
mod requests;
mod roll;
mod store;

use std::fmt;
use std::sync::Arc;

use resilient_tools::__private::block_on;

pub use self::builder::FleetBuilder;
pub use self::error::JoinError;
use self::link::Link;
use self::store::Shelf;

/// Makes this process one of the fleet on this server, for the rest of its life.
///
/// It blocks until the first attempt to connect is over, for two seconds at most, and needs no
/// tokio runtime. If that attempt fails, the process starts alone and keeps trying.
///
/// # Errors
///
/// If the URL is wrong, the server refuses its password, its user lacks a right, the server is in a
/// cluster, or the process has joined before.
pub fn join(url: impl Into<String>) -> Result<Fleet, JoinError> {
    Fleet::builder(url).join()
}

/// This process's part in a fleet. A cheap `Clone` handle; dropping it changes nothing.
///
/// It is also a [`Store`](resilient_tools::plan::Store) for plans' checkpoints.
#[derive(Clone)]
pub struct Fleet {
    link: Arc<Link>,
    shelf: Arc<Shelf>,
}

impl Fleet {
    /// Sets up a fleet with another prefix or other limits.
    pub fn builder(url: impl Into<String>) -> FleetBuilder {
        FleetBuilder::new(url.into())
    }

    /// Whether state is being shared now.
    #[must_use]
    pub fn is_connected(&self) -> bool {
        self.link.is_up()
    }

    /// Blocks until the server has the changes made so far, and returns whether it does. It gives
    /// up once the server takes longer than the timeout over an answer. Charges and changes to
    /// breakers are sent in the background, so call this before the process exits.
    pub fn flush(&self) -> bool {
        block_on(self.link.budgets.flush()) && block_on(self.link.ping()).is_ok()
    }
}

impl fmt::Debug for Fleet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fleet").field("connected", &self.is_connected()).finish_non_exhaustive()
    }
}

// The README is a link to the manual's page, which `cargo package` replaces with a copy.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Manual;
