//! The tables that come with the library.

/// The name of each shipped table, as its type is called, and its text.
pub const ALL: &[(&str, &str)] = &[
    ("Transient", include_str!("../transient.policy")),
    ("Http", include_str!("../http.policy")),
    ("Llm", include_str!("../llm.policy")),
    ("Adaptive", include_str!("../adaptive.policy")),
    ("Agentic", include_str!("../agentic.policy")),
    ("Supervisor", include_str!("../supervisor.policy")),
];

/// The text of the shipped table with this name, in any letter case.
#[must_use]
pub fn text(name: &str) -> Option<&'static str> {
    ALL.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, text)| *text)
}
