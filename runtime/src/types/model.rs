//! Which model an attempt went to.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::Name;

/// A model, as events and records know it: by its index in its chain.
///
/// A model may contain an API key, so it has a name only if its chain was
/// [told how to name it](crate::Chain::named_by). It is displayed as that name, or else as its index.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelId {
    pub(crate) index: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) name: Option<Name>,
}

impl ModelId {
    /// Its position in the chain, from 0.
    #[must_use]
    pub fn index(&self) -> usize {
        self.index
    }

    /// The name that it was given.
    #[must_use]
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }
}

impl fmt::Display for ModelId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.pad(name),
            None => self.index.fmt(f),
        }
    }
}
