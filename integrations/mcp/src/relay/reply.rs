//! Answering the client.

use std::cell::RefCell;

use resilient_tools::Kind;
use serde_json::json;

use crate::session::Request;
use crate::wire::{INTERNAL_ERROR, Outbox, error_answer};

/// Where the answers to one line of the client's go. Those to a batch leave together, when the
/// last of its requests drops this.
pub(super) struct Reply<'a> {
    client: &'a Outbox,
    batch: Option<RefCell<Vec<String>>>,
}

impl Reply<'_> {
    pub(super) fn new(client: &Outbox, is_batch: bool) -> Reply<'_> {
        Reply { client, batch: is_batch.then(RefCell::default) }
    }

    pub(super) fn send(&self, answer: String) {
        match &self.batch {
            Some(batch) => batch.borrow_mut().push(answer),
            None => self.client.send(answer),
        }
    }
}

impl Drop for Reply<'_> {
    fn drop(&mut self) {
        self.batch.iter().for_each(|batch| self.client.send_batch(&batch.borrow()));
    }
}

/// The proxy's own answer to a request that has failed.
///
/// For a tool it is a result, which the model reads, where an error would raise an exception in
/// the client. It has no `structuredContent`, which clients check against the tool's schema.
pub(super) fn refusal(request: &Request, kind: Kind, text: &str) -> String {
    // A client that has asked for a task takes nothing else as a result.
    if request.method != "tools/call" || request.params().get("task").given().is_some() {
        return error_answer(request.id(), INTERNAL_ERROR, text);
    }
    let mut result = json!({
        "content": [{ "type": "text", "text": text }],
        "isError": true,
        "_meta": { "resilient-tools/kind": kind },
    });
    if request.is_modern {
        result["resultType"] = "complete".into();
    }
    format!(r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, request.id())
}
