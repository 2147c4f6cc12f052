//! One request, over all the attempts that are made of it.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::{Notify, SetOnce};

use super::PROTOCOL_VERSION;
use crate::wire::{Json, Message};

#[derive(Default)]
pub(crate) struct Request {
    text: String,
    id: Option<Range<usize>>,
    params: Option<Range<usize>>,
    meta: Option<Range<usize>>,
    pub(crate) method: String,
    /// The key of its progress token.
    pub(super) token: Option<String>,
    /// Whether it is of the stateless protocol, 2026-07-28 or later.
    pub(crate) is_modern: bool,
    /// Whether the proxy made it, and not the client.
    pub(super) is_own: bool,
    /// How often it has been sent to a server.
    pub(super) sends: Cell<u32>,
    /// The highest progress that the client has been told of.
    progress: Cell<Option<f64>>,
    pub(crate) progressed: Notify,
    pub(crate) cancelled: SetOnce<()>,
    /// One of its attempts has been answered well, so any other is only a hedge that lost.
    pub(crate) is_settled: Cell<bool>,
    /// The shortest of its time limits, once it is under a policy. Some requests have none.
    pub(crate) longest_silence: Cell<Option<Duration>>,
    /// For a subscription: how many servers have acknowledged it.
    pub(crate) acknowledgements: Cell<u64>,
}

impl Request {
    pub(crate) fn of(message: &Message<'_>) -> Rc<Request> {
        let (text, meta) = (message.text, message.params.get("_meta"));
        let [token, version] = meta.fields(["progressToken", PROTOCOL_VERSION]);
        Rc::new(Request {
            text: text.0.to_owned(),
            id: message.id.and_then(|id| text.span_of(id)),
            params: text.span_of(message.params),
            meta: text.span_of(meta),
            method: message.method.as_deref().unwrap_or_default().to_owned(),
            token: token.given().map(Json::key),
            is_modern: version.given().is_some(),
            ..Request::default()
        })
    }

    /// A request of the proxy's own. `params` are the fields, without their braces.
    pub(super) fn own(method: &str, params: &str) -> Rc<Request> {
        const START: &str = r#"{"jsonrpc":"2.0","id":"#;
        Rc::new(Request {
            text: format!(r#"{START}0,"method":"{method}","params":{{{params}}}}}"#),
            id: Some(START.len()..START.len() + 1),
            method: method.to_owned(),
            is_own: true,
            ..Request::default()
        })
    }

    pub(crate) fn text(&self) -> Json<'_> {
        Json(&self.text)
    }

    pub(crate) fn id(&self) -> Json<'_> {
        self.text().at(&self.id)
    }

    pub(crate) fn params(&self) -> Json<'_> {
        self.text().at(&self.params)
    }

    pub(super) fn meta(&self) -> Json<'_> {
        self.text().at(&self.meta)
    }

    pub(super) fn size(&self) -> usize {
        self.text.len()
    }

    pub(super) fn with_id(&self, id: u64) -> String {
        self.text().with(self.id(), &id.to_string())
    }

    /// Whether it stays open for as long as the client wants notifications.
    pub(crate) fn is_subscription(&self) -> bool {
        self.method == "subscriptions/listen"
    }

    /// Whether it begins a conversation, in either era of the protocol.
    pub(crate) fn is_opening(&self) -> bool {
        matches!(&*self.method, "initialize" | "server/discover")
    }

    /// Notes progress, and says whether the client is to hear of it. A later attempt starts from
    /// nothing again, and is kept quiet until it has caught up.
    pub(super) fn advance(&self, progress: Json<'_>) -> bool {
        self.progressed.notify_waiters();
        let progress = progress.0.parse::<f64>().ok();
        let has_risen = progress > self.progress.get();
        if has_risen {
            self.progress.set(progress);
        }
        has_risen || self.sends.get() <= 1
    }
}
