//! The loop guard.

/// The guarded calls that a run has seen.
#[derive(Debug, Default)]
pub(crate) struct History {}

impl History {
    pub(crate) fn progress(&mut self) {}
}
