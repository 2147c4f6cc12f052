//! Whether options and a policy suit a tool.
//!
//! The attribute asks as it compiles, and a run-time tool as it is built. Each words the fix in its
//! own syntax.

use crate::{Diagnostic, Facts, Settings};

/// Options that do nothing without one of some others.
const NEEDS: &[(&str, &[&str])] = &[
    ("attempts", &["retry", "policy", "hedge"]),
    ("retry_budget", &["retry", "policy", "hedge"]),
    ("retry_nested", &["retry", "policy"]),
    ("reduce_context", &["policy"]),
    ("ignore", &["loop_guard"]),
    (
        "key",
        &["breaker", "rate_limit", "concurrency", "retry_budget", "loop_guard", "models", "policy"],
    ),
];

/// The options that are given but can do nothing, each with its finding.
pub fn idle_options(given: impl Fn(&str) -> bool) -> Vec<(&'static str, Diagnostic)> {
    let idle =
        NEEDS.iter().filter(|(option, needs)| given(option) && !needs.iter().any(|n| given(n)));
    idle.map(|&(option, needs)| {
        let one_of = if needs.len() > 1 { "one of " } else { "" };
        let fix = format!("remove it, or add {one_of}`{}`", needs.join("`, `"));
        (option, Diagnostic::new(0..0, format!("`{option}` has no effect here")).with_help(fix))
    })
    .collect()
}

/// What a policy has to suit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traits {
    /// The tool is not async.
    pub sync: bool,
    /// It is a `write` that is not `idempotent`.
    pub unrepeatable: bool,
    /// It is `unstoppable`.
    pub unstoppable: bool,
    /// It has a `hedge`.
    pub hedge: bool,
    /// It has a fallback.
    pub fallback: bool,
    /// It has `reduce_context`.
    pub reduces: bool,
    /// It has `models`.
    pub switches: bool,
}

/// A way in which a policy does not suit a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misfit {
    /// The tool's fallback would never run.
    UnusedFallback,
    /// The table needs a fallback.
    MissingFallback,
    /// The tool's `reduce_context` would never run.
    UnusedReducer,
    /// Something would run an unrepeatable tool again.
    RepeatedWrite,
    /// A setting could stop an `unstoppable` tool.
    Stoppable,
    /// A sync tool has a `timeout`.
    SyncTimeout,
    /// A sync tool has a `hedge`.
    SyncHedge,
}

impl Misfit {
    /// Whether it is so. `settings` are the tool's, with the policy's filled in. This is `const`
    /// for the sake of policies in other crates.
    #[must_use]
    pub const fn found(self, tool: Traits, facts: Facts, settings: Settings) -> bool {
        match self {
            Misfit::UnusedFallback => tool.fallback && !facts.fallback,
            Misfit::MissingFallback => facts.fallback && !tool.fallback,
            Misfit::UnusedReducer => tool.reduces && !facts.reduces,
            Misfit::RepeatedWrite => {
                let repeats = facts.retries
                    || tool.hedge
                    || facts.reduces && tool.reduces
                    || facts.switches && tool.switches;
                tool.unrepeatable && repeats && !matches!(settings.attempts, Some(1))
            }
            Misfit::Stoppable => {
                let Settings { timeout, deadline, breaker, .. } = settings;
                tool.unstoppable && (timeout.is_some() || deadline.is_some() || breaker.is_some())
            }
            Misfit::SyncTimeout => tool.sync && settings.timeout.is_some(),
            Misfit::SyncHedge => tool.sync && tool.hedge,
        }
    }
}
