//! What a plan needs of a call. It carries each verdict out itself and may find that it failed, so
//! its calls end only when it says with which action.

use std::time::Duration;

use super::Call;
use crate::engine::Verdict;
use crate::{Action, frame};

impl Call<'_> {
    /// Makes this call's idempotency key, and those of the calls inside it, depend on `key` alone.
    pub(crate) fn with_stable_key(&mut self, key: u64) {
        let (_, own) = self.state_and_frame();
        own.key = key.max(1);
        own.flags |= frame::STABLE_KEY;
    }

    /// The action for the last failure, and the wait before a retry.
    pub(crate) fn verdict(&mut self) -> (Action, Duration) {
        let verdict = self.state().verdict;
        verdict.map_or((Action::Fail, Duration::ZERO), |verdict| (verdict.action, verdict.wait))
    }

    /// The next verdict on the same failure, after one that could not be carried out.
    pub(crate) fn reconsider(&mut self) -> (Action, Duration) {
        let (state, frame) = self.state_and_frame();
        if let Some(last) = state.last {
            state.recover(last, frame);
        }
        self.verdict()
    }

    /// Puts the next attempt off until this long from now, if it is due earlier.
    pub(crate) fn wait_at_least(&mut self, wait: Duration) {
        let state = self.state();
        if state.verdict.is_some_and(|verdict| wait > verdict.wait) {
            state.wake_at = Some(state.now() + wait);
        }
    }

    /// Ends the call with this action.
    pub(crate) fn conclude(&mut self, action: Action) {
        let state = self.state();
        if let (Some(last), Some(verdict)) = (state.last, state.verdict) {
            state.end(last, Verdict { action, ..verdict });
        }
    }
}
