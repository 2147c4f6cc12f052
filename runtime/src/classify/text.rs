//! Classifying an error that is only words.

use std::fmt::Display;

use crate::{Fault, Kind};

const PHRASES: &[(&str, Kind)] = &[
    ("timed out", Kind::Timeout),
    ("rate limit", Kind::RateLimited),
    ("too many requests", Kind::RateLimited),
    ("connection re", Kind::Network),
    ("failed to lookup address", Kind::Network),
];

pub(super) fn classify_messages(messages: impl IntoIterator<Item: Display>) -> Fault {
    let mut messages = messages.into_iter().map(|message| message.to_string().to_lowercase());
    let row = messages.find_map(|text| PHRASES.iter().find(|row| text.contains(row.0)));
    row.map_or(Kind::Unknown, |row| row.1).into()
}
