//! A contract as it is stored: JSON with a version, and a line for each path.

use std::collections::BTreeMap;
use std::fmt;

use resilient_tools_policies::nearest;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::shape::{ROOT, Shape, Type, Types};

const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `version` and `shape`")]
struct File<S> {
    version: u64,
    shape: S,
}

pub(super) fn write(shape: &Shape) -> serde_json::Result<String> {
    let shape: BTreeMap<_, _> =
        shape.0.iter().map(|(path, types)| (path, types.to_string())).collect();
    Ok(serde_json::to_string_pretty(&File { version: VERSION, shape })? + "\n")
}

pub(super) fn read(text: &str) -> Result<Shape, String> {
    #[derive(Deserialize)]
    #[serde(expecting = "an object with `version` and `shape`")]
    struct Head {
        version: u64,
    }
    let text = text.trim_start_matches('\u{feff}');
    let Head { version } = serde_json::from_str(text).map_err(|error| error.to_string())?;
    if version != VERSION {
        return Err(format!("it has version {version}, and this release reads version {VERSION}"));
    }
    let File::<Shape> { shape, .. } = serde_json::from_str(text).map_err(|why| why.to_string())?;
    if !shape.0.contains_key(ROOT) {
        return Err(format!("it has no line for `{ROOT}`, the result itself"));
    }
    match shape.0.keys().find(|path| !shape.has_room_for(path)) {
        None => Ok(shape),
        Some(path) => Err(format!(
            "`{path}` is inside nothing that the contract has; `.name` follows an object's path, \
             `[]` an array's and `.*` a map's, and nothing follows `any`"
        )),
    }
}

fn types(text: &str) -> Result<Types, String> {
    let names = || Type::NAMES.iter().map(|(_, name)| *name);
    let read = |word: &str| {
        let known = Type::NAMES.iter().find(|(_, name)| name.eq_ignore_ascii_case(word));
        known.map(|(ty, _)| *ty).ok_or_else(|| match nearest(word, names()) {
            Some(name) => format!("`{word}` is not a type (did you mean `{name}`?)"),
            None => {
                format!("`{word}` is not one of `{}`", names().collect::<Vec<_>>().join("`, `"))
            }
        })
    };
    text.split('|').map(str::trim).map(read).collect::<Result<_, _>>().map(Types)
}

/// Written out because a map would let the later of two lines for one path win unseen.
impl<'de> Deserialize<'de> for Shape {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Shape, D::Error> {
        deserializer.deserialize_map(Shape::default())
    }
}

impl<'de> Visitor<'de> for Shape {
    type Value = Shape;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object from paths to types")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut lines: A) -> Result<Shape, A::Error> {
        while let Some((path, text)) = lines.next_entry::<String, String>()? {
            let types = types(&text).map_err(A::Error::custom)?;
            if self.0.insert(path.trim().to_owned(), types).is_some() {
                return Err(A::Error::custom(format!("`{path}` is given twice")));
            }
        }
        Ok(self)
    }
}
