//! HTTP's rules for what may be sent again and what has failed.

use http::{HeaderMap, Method, Request, Response, StatusCode};
use resilient_tools::{Fault, Tool};

use crate::ResilientLayer;

/// Whether a request may be sent twice: its method is idempotent, or it has an `Idempotency-Key`.
#[must_use]
pub fn is_idempotent(method: &Method, headers: &HeaderMap) -> bool {
    method.is_idempotent() || headers.get("idempotency-key").is_some_and(|key| !key.is_empty())
}

/// The fault of a response whose status is 400 or above, with any `Retry-After`. The body is not
/// read, since it is the caller's.
#[must_use]
pub fn fault<B>(response: &Response<B>) -> Option<Fault> {
    of_head(response.status(), response.headers())
}

fn of_head(status: StatusCode, headers: &HeaderMap) -> Option<Fault> {
    (status.as_u16() >= 400).then(|| Fault::from_http(status.as_u16(), headers, ""))
}

impl<B: Clone + 'static, R: 'static, P> ResilientLayer<Request<B>, Response<R>, P> {
    /// A layer for an HTTP service. It repeats only [idempotent](is_idempotent) requests, and takes
    /// a failed status as a [`fault`].
    pub fn http(tool: Tool<P>) -> Self {
        let repeat = |request: &Request<B>| {
            is_idempotent(request.method(), request.headers()).then(|| request.clone())
        };
        ResilientLayer::new(tool, repeat).fault(fault)
    }
}

#[cfg(feature = "reqwest")]
impl<P> ResilientLayer<reqwest::Request, reqwest::Response, P> {
    /// Like [`http`](ResilientLayer::http), for a `reqwest::Client`. A request whose body is a
    /// stream is sent once.
    pub fn reqwest(tool: Tool<P>) -> Self {
        let repeat = |request: &reqwest::Request| {
            is_idempotent(request.method(), request.headers()).then(|| request.try_clone())?
        };
        ResilientLayer::new(tool, repeat)
            .fault(|response: &reqwest::Response| of_head(response.status(), response.headers()))
    }
}
