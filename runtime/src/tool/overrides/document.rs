//! Overrides as a file has them: names, keys and plain values, not yet checked.

use std::cell::RefCell;
use std::fmt;

use resilient_tools_policies::Diagnostic;
use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::Overrides;
use crate::policy::{PolicyError, finding};

#[derive(Clone, Debug)]
pub(in crate::tool) struct ToolEntry {
    pub(super) name: String,
    pub(super) options: Vec<(String, WrittenValue)>,
}

#[derive(Clone, Debug)]
pub(super) enum WrittenValue {
    /// A string, a number or a truth value.
    Text(String),
    Missing,
    /// A list or a map.
    Nested,
}

impl WrittenValue {
    pub(super) fn text(&self) -> Result<&str, Diagnostic> {
        match self {
            WrittenValue::Text(text) => Ok(text),
            WrittenValue::Missing => Err(finding("it has no value", "give one, or remove it")),
            WrittenValue::Nested => Err(finding(
                "it has a list or a map for its value",
                "write the value as one string, and quote a tool's name that has a dot in it",
            )),
        }
    }

    /// `on` and `off` are left out, since `off = "off"` could mean either.
    pub(super) fn flag(&self) -> Result<bool, Diagnostic> {
        match &*self.text()?.trim().to_lowercase() {
            "true" | "yes" | "1" => Ok(true),
            "false" | "no" | "0" => Ok(false),
            _ => Err(finding("it is neither true nor false", "write `true` or `false`")),
        }
    }
}

thread_local! {
    /// While a text is read for the sake of [`locate`], the mistake to fail with.
    static SOUGHT: RefCell<Option<PolicyError>> = const { RefCell::new(None) };
}

/// The mistake with its line. Only the file's format knows of lines, and tells them only in its own
/// errors, so `parse` reads the text again and is made to fail at the mistake's key.
pub(super) fn locate<E>(
    mistake: &PolicyError,
    parse: impl FnOnce() -> Result<Overrides, E>,
) -> Option<E> {
    struct Search;
    impl Drop for Search {
        fn drop(&mut self) {
            SOUGHT.set(None);
        }
    }
    let _search = Search;
    SOUGHT.set(Some(mistake.clone()));
    parse().err()
}

/// Reads the name of a tool or, within one, of an option.
struct KeyVisitor<'a>(Option<&'a str>);

impl<'de> DeserializeSeed<'de> for KeyVisitor<'_> {
    type Value = String;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<String, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for KeyVisitor<'_> {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_some() { "the name of an option" } else { "the name of a tool" })
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<String, E> {
        let is_here = |mistake: &PolicyError| {
            let keys: Vec<_> = self.0.into_iter().chain([key]).collect();
            keys.len() == mistake.keys.len()
                && keys
                    .iter()
                    .zip(&mistake.keys)
                    .all(|(one, other)| one.eq_ignore_ascii_case(other))
        };
        let sought = SOUGHT.try_with(|sought| sought.borrow().clone().filter(is_here));
        sought.ok().flatten().map_or_else(|| Ok(key.to_owned()), |mistake| Err(E::custom(mistake)))
    }
}

impl<'de> Deserialize<'de> for Overrides {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Overrides, D::Error> {
        deserializer.deserialize_map(ToolsVisitor)
    }
}

struct ToolsVisitor;

impl<'de> Visitor<'de> for ToolsVisitor {
    type Value = Overrides;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map from the names of tools to their options")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Overrides, A::Error> {
        let mut entries = Vec::new();
        while let Some(name) = map.next_key_seed(KeyVisitor(None))? {
            entries.push(ToolEntry { options: map.next_value_seed(OptionsVisitor(&name))?, name });
        }
        Ok(Overrides { entries, ..Overrides::default() })
    }
}

/// Reads the options of the tool of this name.
struct OptionsVisitor<'a>(&'a str);

impl<'de> DeserializeSeed<'de> for OptionsVisitor<'_> {
    type Value = Vec<(String, WrittenValue)>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for OptionsVisitor<'_> {
    type Value = Vec<(String, WrittenValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a map of options for the tool `{}`", self.0)
    }

    /// YAML's way to say that all of a tool's options are commented out.
    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Vec::new())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut options = Vec::new();
        while let Some(key) = map.next_key_seed(KeyVisitor(Some(self.0)))? {
            options.push((key, map.next_value()?));
        }
        Ok(options)
    }
}

impl<'de> Deserialize<'de> for WrittenValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<WrittenValue, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

macro_rules! as_text {
    ($($visit:ident $type:ty),*) => {$(
        fn $visit<E>(self, value: $type) -> Result<WrittenValue, E> {
            Ok(WrittenValue::Text(value.to_string()))
        }
    )*};
}

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = WrittenValue;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string, a number, `true` or `false`")
    }

    as_text!(visit_str &str, visit_bool bool, visit_i64 i64, visit_u64 u64, visit_f64 f64);

    fn visit_unit<E>(self) -> Result<WrittenValue, E> {
        Ok(WrittenValue::Missing)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<WrittenValue, A::Error> {
        IgnoredAny.visit_seq(list).map(|_| WrittenValue::Nested)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<WrittenValue, A::Error> {
        IgnoredAny.visit_map(map).map(|_| WrittenValue::Nested)
    }
}
