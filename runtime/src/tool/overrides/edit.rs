//! What the MCP proxy does to overrides before it applies them, and reads of their effect.
//! Nothing here is stable.

use std::collections::BTreeMap;

use resilient_tools_policies::Options;

use super::Overrides;
use super::document::{ToolEntry, WrittenValue};
use super::rules::{Mistake, OFF, given_twice};
use crate::policy::PolicyError;
use crate::tool::Tool;

#[doc(hidden)]
impl Overrides {
    /// The names that have an entry, `*` among them.
    pub fn __names(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| &*entry.name)
    }

    /// Takes out a true-or-false key that the file has beside the options, and gives its value for
    /// each name that has it.
    ///
    /// # Errors
    ///
    /// If a value is neither true nor false, or is given twice.
    pub fn __take_flag(
        &mut self,
        key: &'static str,
    ) -> Result<BTreeMap<String, bool>, PolicyError> {
        self.own_keys.push(key);
        let (mut flags, mut mistakes) = (BTreeMap::new(), Vec::new());
        for ToolEntry { name, options } in &mut self.entries {
            for (key, value) in options.extract_if(.., |(given, _)| given.eq_ignore_ascii_case(key))
            {
                let flag = value.flag().and_then(|flag| match flags.insert(name.clone(), flag) {
                    None => Ok(()),
                    Some(_) => Err(given_twice()),
                });
                mistakes.extend(flag.err().map(|why| Mistake::of_option(name, &key, why)));
            }
        }
        Mistake::error(&mistakes).map_or(Ok(flags), Err)
    }

    /// Takes out an option wherever it is `false`. Gives `false` for those names, and `true` for
    /// those that give it a value.
    pub fn __take_unset(&mut self, key: &str) -> BTreeMap<String, bool> {
        let mut are_set = BTreeMap::new();
        for ToolEntry { name, options } in &mut self.entries {
            options.retain(|(given, value)| {
                !given.eq_ignore_ascii_case(key) || {
                    let is_set = !matches!(value.flag(), Ok(false));
                    are_set.insert(name.clone(), is_set);
                    is_set
                }
            });
        }
        are_set
    }

    /// Gives the fix for an option that a tool was not made for.
    pub fn __fix_in_code(&mut self, fix: &'static str) {
        self.fix_in_code = Some(fix);
    }

    /// Keeps `*` from switching this tool off. Its own entry still can.
    pub fn __keep_on(&mut self, name: &str) {
        let on = (OFF.to_owned(), WrittenValue::Text(false.to_string()));
        match self.entries.iter_mut().find(|entry| entry.name == name) {
            Some(entry) if entry.options.iter().any(|(key, _)| key.eq_ignore_ascii_case(OFF)) => {}
            Some(entry) => entry.options.push(on),
            None => self.entries.push(ToolEntry { name: name.to_owned(), options: vec![on] }),
        }
    }
}

#[doc(hidden)]
impl Tool {
    /// The options in force, with any override.
    #[must_use]
    pub fn __options(&self) -> Options {
        self.bound().definition.options
    }
}
