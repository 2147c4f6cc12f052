//! The store, with real files and real processes.

mod claims;
mod files;
mod kills;
mod worker;
