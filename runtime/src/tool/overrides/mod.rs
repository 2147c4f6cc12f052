//! Changing the options of tools while the program runs.

mod document;
mod edit;
mod rules;
mod tune;
mod watch;

use std::collections::{BTreeMap, BTreeSet};

use resilient_tools_policies::{Diagnostic, nearest};

use self::document::ToolEntry;
pub(super) use self::rules::{Mistake, OverrideRules};
pub(super) use self::tune::Baseline;
pub use self::watch::OverridesWatch;
use super::registry::REGISTRY;
use crate::policy::{PolicyError, finding};

/// New options for tools, from a configuration file of any format that serde reads.
///
/// It is a map from the names of tools, or `*` for all, to the attribute's literal options, `policy`
/// and `off`. They pass the compiler's checks, so no file can make a payment retry.
///
/// ```
/// use resilient_tools::{Overrides, resilient};
///
/// #[resilient(write)]
/// fn charge(cents: u32) -> Result<(), String> {
///     Ok(())
/// }
///
/// let overrides: Overrides = serde_json::from_str(r#"{"charge": {"off": true}}"#)?;
/// overrides.apply()?;
/// assert!(charge(100).unwrap_err().contains("switched off"));
///
/// let overrides: Overrides = serde_json::from_str(r#"{"charge": {"retry": "fixed(1s)"}}"#)?;
/// assert!(overrides.apply().is_err());
///
/// Overrides::default().apply()?;
/// assert_eq!(charge(100), Ok(()));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// As they were written. `apply` finds the mistakes, so that it can tell them all at once.
    entries: Vec<ToolEntry>,
    /// Keys of the program's own that the file may have, to be suggested for a misspelt one.
    own_keys: Vec<&'static str>,
    /// The fix for an option that a tool was not made for, where its code is not the user's.
    fix_in_code: Option<&'static str>,
}

impl Overrides {
    /// Puts these in the place of all earlier overrides, for the whole process.
    ///
    /// Each covers every tool of its name, present or later. Calls in flight finish as they began.
    /// A breaker or a limit whose rule is the same keeps its state.
    ///
    /// # Errors
    ///
    /// For a name that no tool has, a wrong option or value, and whatever the compiler would have
    /// refused or the tool was not compiled to do. Nothing is changed then.
    pub fn apply(&self) -> Result<(), PolicyError> {
        let (rules, mut mistakes) = OverrideRules::parse(&self.entries, &self.own_keys);
        let mut registry = REGISTRY.lock();
        let tools = registry.tools();
        let baselines: Vec<_> = tools.iter().map(|tool| tool.baseline()).collect();
        let names: BTreeSet<_> = baselines.iter().map(|tool| &*tool.name).collect();
        let unknown = rules.names().filter(|name| !names.contains(name));
        mistakes.extend(unknown.map(|name| Mistake::of_tool(name, no_such_tool(name, &names))));
        // An option that could not be read would make those beside it look wrong.
        let (tunings, unsuited): (Vec<_>, Vec<_>) =
            baselines.iter().filter(|_| mistakes.is_empty()).map(|tool| rules.tune(tool)).unzip();
        mistakes.extend(unsuited.into_iter().flatten());
        if let Some(fix) = self.fix_in_code {
            mistakes.iter_mut().for_each(|mistake| mistake.reword_fix_in_code(fix));
        }
        Mistake::error(&mistakes).map_or(Ok(()), Err)?;

        tools.iter().zip(tunings).for_each(|(tool, tuning)| tool.retune(tuning));
        registry.rules = rules;
        Ok(())
    }
}

fn no_such_tool(name: &str, known: &BTreeSet<&str>) -> Diagnostic {
    let lowered: BTreeMap<_, _> = known.iter().map(|name| (name.to_lowercase(), *name)).collect();
    let fix = match nearest(name, lowered.keys().map(String::as_str)) {
        Some(nearest) => format!("did you mean `{}`?", lowered[nearest]),
        None if known.is_empty() => "the program has no tools yet".to_owned(),
        None => {
            let some: Vec<_> = known.iter().copied().take(20).collect();
            let more = if known.len() > some.len() { ", and more" } else { "" };
            format!("the tools are `{}`{more}", some.join("`, `"))
        }
    };
    finding("no tool has this name", fix)
}
