//! Classifying a dynamic error along its source chain.

use std::error::Error;
use std::{io, iter};

use super::{builtin, text};
use crate::{Fault, Kind};

/// A `source` can lead back to itself, so a walk ends after this many links.
const MAX_LINKS: usize = 128;

type Link<'a> = &'a (dyn Error + 'static);

/// Classifies errors of one type, and answers `None` for all others.
pub struct Known(pub fn(Link<'_>) -> Option<Fault>);

inventory::collect!(Known);

/// The first known type with an answer wins. If there is none, the messages decide.
pub(super) fn classify(error: Link<'_>) -> Fault {
    links(error).find_map(by_type).unwrap_or_else(|| text::classify_messages(links(error)))
}

/// The same for an error that may borrow, which only its sources and its message can speak for.
pub(super) fn classify_below(error: &dyn Error) -> Fault {
    let below = || error.source().into_iter().flat_map(links);
    let all = iter::once(error).chain(below().map(|link| link as &dyn Error));
    below().find_map(by_type).unwrap_or_else(|| text::classify_messages(all))
}

pub(super) fn links(error: Link<'_>) -> impl Iterator<Item = Link<'_>> {
    iter::successors(Some(error), |&link| payload(link).or_else(|| link.source())).take(MAX_LINKS)
}

/// The error inside an `io::Error`, which its `source` passes over.
fn payload(link: Link<'_>) -> Option<Link<'_>> {
    Some(link.downcast_ref::<io::Error>()?.get_ref()?)
}

/// A known payload says more than the `ErrorKind` that it was wrapped in.
fn by_type(link: Link<'_>) -> Option<Fault> {
    payload(link).and_then(known).or_else(|| known(link))
}

fn known(link: Link<'_>) -> Option<Fault> {
    let registered = inventory::iter::<Known>.into_iter().filter_map(|known| known.0(link));
    registered.chain(builtin::classify(link)).find(|fault| fault.kind() != Kind::Unknown)
}
