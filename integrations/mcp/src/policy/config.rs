//! The config file: the runtime's overrides, and which tools may run twice.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use resilient_tools::{Overrides, OverridesWatch, PolicyError};
use resilient_tools_policies::nearest;

use super::{Tools, methods};

const EVERY_TOOL: &str = "*";

#[derive(Default)]
pub(super) struct Config {
    idempotent: BTreeMap<String, bool>,
    write: BTreeMap<String, bool>,
    /// `false` for `loop_guard = false`.
    loop_guard: BTreeMap<String, bool>,
    /// The names in the file that have not been warned of.
    unchecked: BTreeSet<String>,
    /// The server's tools, once they have all been read.
    listed: Option<BTreeSet<String>>,
}

impl Tools {
    pub(crate) fn follow(self: &Arc<Self>, path: &Path) -> Result<OverridesWatch, PolicyError> {
        let tools = Arc::clone(self);
        Overrides::watch_with(path, |text| toml::from_str(text), move |file| tools.apply(file))
    }

    fn apply(&self, mut overrides: Overrides) -> Result<(), PolicyError> {
        let idempotent = overrides.__take_flag("idempotent")?;
        let write = overrides.__take_flag("write")?;
        let loop_guard = overrides.__take_unset("loop_guard");
        overrides.__fix_in_code("the config can only change what `--policy` has; add it there");
        let mut unchecked: BTreeSet<_> = overrides.__names().map(str::to_owned).collect();
        unchecked.remove(EVERY_TOOL);
        // Switching every tool off must leave the client able to connect and to list them.
        for name in methods::tool_names() {
            unchecked.remove(&name);
            overrides.__keep_on(&name);
            self.named(&name);
        }
        // With its tool made now, an entry is checked in full before the server has started.
        unchecked.iter().for_each(|name| _ = self.named(name));
        let mut config = self.config();
        overrides.apply()?;
        *config = Config { idempotent, write, loop_guard, unchecked, listed: config.listed.take() };
        config.warn_of_unlisted();
        Ok(())
    }

    /// Takes the server's whole list.
    pub(crate) fn listed<'a>(&self, names: impl Iterator<Item = &'a str>) {
        let mut config = self.config();
        config.listed = Some(names.map(str::to_owned).collect());
        config.warn_of_unlisted();
    }

    /// Whether the file lets a tool run twice; `None` if it leaves that to the server.
    pub(crate) fn may_repeat(&self, tool: &str) -> Option<bool> {
        let config = self.config();
        config.says(tool).or_else(|| config.says(EVERY_TOOL)).flatten()
    }

    /// The same for a request that is no call. `*` speaks only of the server's tools here.
    pub(crate) fn may_repeat_method(&self, method: &str) -> bool {
        let said = self.config().says(&methods::tool_name(method)).flatten();
        said.unwrap_or_else(|| methods::is_repeatable(method))
    }

    /// Whether the file leaves a tool under the policy's loop guard.
    pub(crate) fn is_guarded(&self, tool: &str) -> bool {
        let Config { loop_guard, .. } = &*self.config();
        *loop_guard.get(tool).or_else(|| loop_guard.get(EVERY_TOOL)).unwrap_or(&true)
    }
}

impl Config {
    /// What one entry says of running twice, if it has either key.
    fn says(&self, name: &str) -> Option<Option<bool>> {
        match (self.idempotent.get(name), self.write.get(name)) {
            (Some(&idempotent), _) => Some(Some(idempotent)),
            (None, Some(&write)) => Some(write.then_some(false)),
            (None, None) => None,
        }
    }

    fn warn_of_unlisted(&mut self) {
        let Some(listed) = &self.listed else { return };
        for name in self.unchecked.extract_if(.., |name| !listed.contains(name)) {
            let near = nearest(&name, listed.iter().map(String::as_str));
            let help = near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
            tracing::warn!("the config names `{name}`, which the server does not list{help}");
        }
    }
}
