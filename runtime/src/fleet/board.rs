//! The latest word on each shared breaker. The backend keeps it fresh, so that calls only read it.

use super::backend::{Id, Record};
use crate::BreakerState;
use crate::breaker::Notice;
use crate::clock::Time;
use crate::keyed::{Forgettable, Key, Table};
use crate::sync::Lock;

struct Pinned {
    notice: Notice,
    /// A breaker that missed its reset would stay forced open for good.
    was_forced: bool,
}

static BOARD: Table<Id, Lock<Pinned>> = Table::new();

impl Notice {
    pub(crate) fn of(record: Record) -> Notice {
        let (Record { version, phase, left, held }, now) = (record, Time::now());
        let held_until = if held.is_zero() { Time::LONG_AGO } else { now + held };
        Notice { version, phase, until: now + left, held_until }
    }
}

impl Forgettable for Lock<Pinned> {
    fn is_at_rest(&self) -> bool {
        let Pinned { notice, was_forced } = *self.lock();
        !was_forced && notice.until.max(notice.held_until) <= Time::now()
    }
}

/// Tells this process how a shared breaker stands. Records may come twice, or out of order.
pub fn post(id: Id, record: Record) {
    let notice = Notice::of(record);
    let pinned = BOARD.get(id, || Lock::new(Pinned { notice, was_forced: false }));
    let mut pinned = pinned.lock();
    pinned.was_forced |= notice.phase == BreakerState::ForcedOpen;
    if notice.version > pinned.notice.version {
        pinned.notice = notice;
    } else if notice.version == pinned.notice.version || notice.version == 0 {
        pinned.notice.held_until = pinned.notice.held_until.max(notice.held_until);
    }
}

pub(crate) fn read(id: Id) -> Option<Notice> {
    BOARD.find(id).map(|pinned| pinned.lock().notice)
}

pub(crate) fn end_hold(id: Id) {
    if let Some(pinned) = BOARD.find(id) {
        pinned.lock().notice.held_until = Time::LONG_AGO;
    }
}

/// The keys of one breaker of which there is word.
pub(crate) fn keys(of: u128) -> impl Iterator<Item = Key> {
    let ids = BOARD.all().into_iter().map(|(id, _)| id);
    ids.filter(move |id| id.of == of && id.key != 0).map(|id| Key(id.key))
}
