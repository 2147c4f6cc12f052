//! The server's own requests that the client has not answered yet.
//!
//! The client knows each by an id of the proxy's, since a new server uses the old one's ids again.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::mem::take;

use crate::wire::Json;

/// A client may never answer, so beyond this many the oldest is forgotten.
const MAX_OPEN: usize = 4096;

#[derive(Default)]
pub(crate) struct Questions(RefCell<BTreeMap<u64, Question>>);

struct Question {
    /// As the server wrote it.
    id: String,
    stops_clocks: bool,
}

impl Questions {
    pub(crate) fn open(&self, id: u64, servers_id: Json<'_>, method: &str) {
        // `tasks/result` waits for one of the other two that the client runs as a task.
        let stops_clocks =
            matches!(method, "elicitation/create" | "sampling/createMessage" | "tasks/result");
        let mut open = self.0.borrow_mut();
        open.insert(id, Question { id: servers_id.0.to_owned(), stops_clocks });
        if open.len() > MAX_OPEN {
            open.pop_first();
        }
    }

    /// Gives the server's id for the client's.
    pub(crate) fn answered(&self, id: Json<'_>) -> Option<String> {
        Some(self.0.borrow_mut().remove(&id.number()?)?.id)
    }

    /// Gives the client's id for the server's.
    pub(crate) fn withdrawn(&self, servers_id: Json<'_>) -> Option<u64> {
        let (mut open, key) = (self.0.borrow_mut(), servers_id.key());
        let id = *open.iter().find(|(_, question)| Json(&question.id).key() == key)?.0;
        open.remove(&id).map(|_| id)
    }

    /// Gives the client's ids.
    pub(crate) fn withdraw_all(&self) -> impl Iterator<Item = u64> + use<> {
        self.0.take().into_keys()
    }

    /// Whether the server waits for a person or a model. A question does not name its call, so
    /// this holds for every call.
    pub(crate) fn stop_clocks(&self) -> bool {
        self.0.borrow().values().any(|question| question.stops_clocks)
    }

    /// The questions from before this id belong to no call that is still open, so they may stay
    /// unanswered for good, and must not keep later calls from timing out. False if none did.
    pub(crate) fn disown_before(&self, id: u64) -> bool {
        let mut open = self.0.borrow_mut();
        open.range_mut(..id)
            .fold(false, |any, (_, question)| take(&mut question.stops_clocks) | any)
    }
}
