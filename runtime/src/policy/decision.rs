//! Asking a table about an error, with no wrapper.

use resilient_tools_policies::Settings;

use crate::{Action, Classifiable, Fault, PolicyFor, Step};

/// What a policy does about one error: the answer of a policy type's `decide`.
///
/// ```
/// use resilient_tools::{Action, Classify, Fault, Kind, policy};
///
/// struct Garbled;
///
/// impl Classify for Garbled {
///     fn classify(&self) -> Fault {
///         Kind::InvalidOutput.into()
///     }
/// }
///
/// policy! { Steps { invalid_output => retry 2 times then handoff, _ => fail } }
///
/// let decision = Steps::decide(&Garbled);
/// assert_eq!(decision.action(), Action::Retry);
/// assert_eq!(decision.action_after(3), Action::Handoff);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decision {
    fault: Fault,
    steps: &'static [Step],
    settings: Settings,
}

/// The body of a policy type's `decide`.
pub fn decide<P, E, How>(error: &E) -> Decision
where
    P: PolicyFor<E>,
    E: Classifiable<How> + ?Sized,
{
    let fault = error.fault();
    Decision { fault, steps: P::row_for(error, fault.kind()).steps, settings: P::SETTINGS }
}

impl Decision {
    /// How the error was classified.
    #[must_use]
    pub const fn fault(&self) -> Fault {
        self.fault
    }

    /// All the steps of the row that matched, in order.
    #[must_use]
    pub const fn steps(&self) -> &'static [Step] {
        self.steps
    }

    /// What to do when this is the first failure.
    #[must_use]
    pub fn action(&self) -> Action {
        self.action_after(1)
    }

    /// What to do when this row has matched `failures` times, this one included.
    ///
    /// As in a wrapped call, retries are passed over for a refusal, and when the server asks for
    /// none or for a wait above `max_retry_after`; nothing runs again once the table's `attempts`
    /// are used; and a spent row fails. `switch_model` is given once: count afresh for the next
    /// model, or count on if there is none.
    #[must_use]
    pub fn action_after(&self, failures: u32) -> Action {
        let may_run = self.settings.attempts.is_none_or(|attempts| failures < attempts);
        let may_retry = self.fault.allows_retry()
            && !self.fault.kind().is_wrapper()
            && self.fault.retry_after().is_none_or(|hint| hint <= self.settings.longest_hint());
        let mut earlier = failures.saturating_sub(1);
        for step in self.steps {
            let action = step.action();
            if action.is_retry() && !may_retry {
                continue;
            }
            let runs =
                action.is_retry() || matches!(action, Action::ReduceContext | Action::SwitchModel);
            if action.is_final() || earlier < step.times() && (may_run || !runs) {
                return action;
            }
            earlier = earlier.saturating_sub(step.times());
        }
        Action::Fail
    }
}
