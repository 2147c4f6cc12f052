//! Which tools the server says are safe to run twice.

use std::collections::BTreeMap;

use crate::wire::Json;

/// Tools beyond this many count as unmarked.
const MAX_TOOLS: usize = 20_000;

#[derive(Default)]
pub(crate) struct Catalogue {
    is_safe: BTreeMap<String, bool>,
    /// The cursors that continue the list from its first page. The client and the proxy may both
    /// be reading it, each with cursors of its own.
    next: Vec<String>,
    /// Nothing more is to be learnt by asking.
    is_complete: bool,
}

impl Catalogue {
    /// Reads the page that was given for `cursor`, and says whether the whole list has now been read.
    pub(crate) fn read(&mut self, cursor: Json<'_>, page: Json<'_>) -> bool {
        let [tools, next] = page.fields(["tools", "nextCursor"]);
        for tool in tools.items() {
            let [name, annotations] = tool.fields(["name", "annotations"]);
            let hints = annotations.fields(["readOnlyHint", "idempotentHint"]);
            let has_room = |name: &str| self.is_safe.len() < MAX_TOOLS || self.says(name).is_some();
            if let Some(name) = name.string().filter(|name| has_room(name)) {
                self.is_safe.insert(name.into_owned(), hints.into_iter().any(Json::is_true));
            }
        }
        if let Some(cursor) = cursor.given().map(Json::key) {
            let Some(place) = self.next.iter().position(|next| *next == cursor) else {
                return false;
            };
            self.next.remove(place);
        }
        // An empty cursor is a cursor.
        self.next.extend(next.given().map(Json::key));
        self.next.drain(..self.next.len().saturating_sub(8));
        self.is_complete |= next.given().is_none();
        next.given().is_none()
    }

    /// The server does not give its list, so it is not asked before every call.
    pub(crate) fn give_up(&mut self) {
        self.is_complete = true;
    }

    /// Whether the tool is read-only or idempotent; `None` if the list must be read to tell.
    pub(crate) fn says(&self, tool: &str) -> Option<bool> {
        self.is_safe.get(tool).copied().or(self.is_complete.then_some(false))
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.is_safe.keys().map(String::as_str)
    }
}
