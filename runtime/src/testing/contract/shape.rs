//! The fields and types of a value, and how another value differs from them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::Value;

pub(super) const ROOT: &str = "$";

/// What may stand at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Type {
    Object,
    /// An object whose keys are data.
    Map,
    Array,
    String,
    Number,
    Boolean,
    Null,
    /// The field may be left out.
    Absent,
    /// Whatever is there is not looked at.
    Any,
}

impl Type {
    pub(super) const NAMES: [(Type, &str); 9] = [
        (Type::Object, "object"),
        (Type::Map, "map"),
        (Type::Array, "array"),
        (Type::String, "string"),
        (Type::Number, "number"),
        (Type::Boolean, "boolean"),
        (Type::Null, "null"),
        (Type::Absent, "absent"),
        (Type::Any, "any"),
    ];
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Types(pub(super) BTreeSet<Type>);

impl fmt::Display for Types {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = Type::NAMES.iter().filter(|(ty, _)| self.0.contains(ty));
        f.write_str(&names.map(|(_, name)| *name).collect::<Vec<_>>().join(" | "))
    }
}

/// From paths such as `$.hits[].title` to their types.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Shape(pub(super) BTreeMap<String, Types>);

/// A path at which a value is not as recorded. `was` is `None` for a path that is new.
pub(super) struct Drift {
    pub(super) path: String,
    pub(super) was: Option<Types>,
    pub(super) now: Types,
}

/// The path of what holds `path`, and the type that it must have to do so.
pub(super) fn parent(path: &str) -> Option<(&str, Type)> {
    if let Some(array) = path.strip_suffix("[]") {
        Some((array, Type::Array))
    } else if let Some(map) = path.strip_suffix(".*") {
        Some((map, Type::Map))
    } else if let Some(open) = path.strip_suffix("\"]") {
        // A quote inside the name is escaped, so this is the name's start.
        open.rsplit_once("[\"").map(|(object, _)| (object, Type::Object))
    } else {
        let (object, name) = path.rsplit_once('.')?;
        is_plain(name).then_some((object, Type::Object))
    }
}

fn is_plain(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-@$".contains(c))
}

fn field(object: &str, name: &str) -> String {
    match is_plain(name) {
        true => format!("{object}.{name}"),
        false => format!("{object}[{}]", Value::from(name)),
    }
}

/// A value's shape, as it is being worked out.
struct Walk<'a> {
    recorded: &'a Shape,
    maps: &'a [String],
    seen: Shape,
    /// How many values, and how many objects, were at each path.
    counts: BTreeMap<String, (usize, usize)>,
}

impl Walk<'_> {
    fn visit(&mut self, path: String, value: &Value) {
        let is_map = self.recorded.allows(&path, Type::Map) || self.maps.contains(&path);
        let ty = match value {
            _ if self.recorded.allows(&path, Type::Any) => Type::Any,
            Value::Null => Type::Null,
            Value::Bool(_) => Type::Boolean,
            Value::Number(_) => Type::Number,
            Value::String(_) => Type::String,
            Value::Array(items) => {
                items.iter().for_each(|item| self.visit(format!("{path}[]"), item));
                Type::Array
            }
            Value::Object(entries) if is_map => {
                entries.values().for_each(|entry| self.visit(format!("{path}.*"), entry));
                Type::Map
            }
            Value::Object(fields) => {
                fields.iter().for_each(|(name, value)| self.visit(field(&path, name), value));
                Type::Object
            }
        };
        let (values, objects) = self.counts.entry(path.clone()).or_default();
        *values += 1;
        *objects += usize::from(ty == Type::Object);
        self.seen.0.entry(path).or_default().0.insert(ty);
    }
}

impl Shape {
    pub(super) fn allows(&self, path: &str, ty: Type) -> bool {
        self.0.get(path).is_some_and(|types| types.0.contains(&ty))
    }

    /// The shape of `value`, read as this one says, with the objects at `maps` taken as maps. A field
    /// of either shape that some object lacks is `absent`.
    pub(super) fn observe(&self, value: &Value, maps: &[String]) -> Shape {
        let mut walk =
            Walk { recorded: self, maps, seen: Shape::default(), counts: BTreeMap::new() };
        walk.visit(ROOT.to_owned(), value);
        let Walk { mut seen, counts, .. } = walk;
        let count = |path: &str| counts.get(path).copied().unwrap_or_default();
        for path in self.0.keys().chain(counts.keys()) {
            if let Some((object, Type::Object)) = parent(path)
                && count(path).0 < count(object).1
            {
                seen.0.entry(path.clone()).or_default().0.insert(Type::Absent);
            }
        }
        seen
    }

    /// Where `seen` has what this shape does not allow, outer paths first.
    pub(super) fn drifts(&self, seen: &Shape) -> Vec<Drift> {
        let drifts = seen.0.iter().filter(|(path, now)| {
            !self.allows(path, Type::Any) && !now.0.iter().all(|ty| self.allows(path, *ty))
        });
        let drift = |(path, now): (&String, &Types)| Drift {
            path: path.clone(),
            was: self.0.get(path).cloned(),
            now: now.clone(),
        };
        drifts.map(drift).collect()
    }

    /// Whether this shape has the path, or has what would hold it.
    pub(super) fn has_room_for(&self, path: &str) -> bool {
        path == ROOT || parent(path).is_some_and(|(outer, ty)| self.allows(outer, ty))
    }

    /// Takes over what has drifted, and keeps the rest with whatever a person has added to it.
    pub(super) fn update(&mut self, seen: &Shape) {
        let only_null = |types: &Types| types.0.iter().all(|ty| *ty == Type::Null);
        for Drift { path, was, mut now } in self.drifts(seen) {
            // A `null` says nothing of the type that a field has when it is set.
            if let Some(was) = was.filter(|was| only_null(was) || only_null(&now)) {
                now.0.extend(was.0);
            }
            self.0.insert(path, now);
        }
        // A path sorts after the one that holds it.
        for (path, types) in std::mem::take(&mut self.0) {
            if self.has_room_for(&path) && types.0.iter().any(|ty| *ty != Type::Absent) {
                self.0.insert(path, types);
            }
        }
    }
}
