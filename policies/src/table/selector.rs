//! What stands to the left of a row's arrow.

use crate::Kind;

/// One of the alternatives that a row matches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Selector {
    Kind(Kind),
    Transient,
    Permanent,
    Security,
    /// `_`
    Rest,
    /// A Rust pattern with its guard, as text.
    Pattern(String),
}

impl Selector {
    const GROUPS: [Selector; 4] =
        [Selector::Transient, Selector::Permanent, Selector::Security, Selector::Rest];

    pub fn from_name(name: &str) -> Option<Selector> {
        let mut groups = Selector::GROUPS.into_iter();
        let group = groups.find(|group| group.name().eq_ignore_ascii_case(name));
        group.or_else(|| Kind::from_name(name).map(Selector::Kind))
    }

    /// Every group and kind that a row can name.
    pub fn names() -> Vec<&'static str> {
        static GROUPS: [Selector; 4] = Selector::GROUPS;
        let kinds = Kind::ALL.iter().filter(|kind| !ends_any_call(**kind)).map(|kind| kind.name());
        GROUPS.iter().map(Selector::name).chain(kinds).collect()
    }

    pub fn name(&self) -> &str {
        match self {
            Selector::Kind(kind) => kind.name(),
            Selector::Transient => "transient",
            Selector::Permanent => "permanent",
            Selector::Security => "security",
            Selector::Rest => "_",
            Selector::Pattern(text) => text,
        }
    }

    /// Whether every fault of this kind matches, which is never so for a pattern.
    pub fn matches(&self, kind: Kind) -> bool {
        match self {
            Selector::Kind(named) => *named == kind,
            Selector::Transient => kind.is_transient(),
            Selector::Permanent => kind.is_permanent(),
            Selector::Security => kind.is_security(),
            Selector::Rest => !is_reserved(kind),
            Selector::Pattern(_) => false,
        }
    }

    pub fn kinds(&self) -> impl Iterator<Item = Kind> {
        Kind::ALL.iter().copied().filter(|kind| self.matches(*kind))
    }
}

/// Whether no row can catch this kind.
pub(super) fn ends_any_call(kind: Kind) -> bool {
    matches!(kind, Kind::Cancelled | Kind::Halted)
}

/// Whether neither `_` nor a pattern matches this kind.
#[must_use]
pub fn is_reserved(kind: Kind) -> bool {
    kind.is_security() || ends_any_call(kind)
}
