//! What the layer has to be told about requests and responses.

use std::fmt;
use std::sync::Arc;

use resilient_tools::{Fault, LoadedPolicy, Tool};
use tower_layer::Layer;

use crate::Resilient;

type Reader<T, R> = Arc<dyn Fn(&T) -> Option<R> + Send + Sync>;

/// Puts services under a [`Tool`]'s policy. They all share its breaker and limits, and follow
/// [`Tool::replace`].
///
/// ```
/// use std::io::{Error, ErrorKind};
/// use resilient_tools::{Tool, attempt, policies::Transient};
/// use resilient_tools_tower::ResilientLayer;
/// use tower::{Layer, ServiceExt, service_fn};
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() {
/// let flaky = service_fn(|word: String| async move {
///     if attempt::number() == Some(1) { Err(Error::from(ErrorKind::ConnectionReset)) } else { Ok(word.len()) }
/// });
/// let tool = Tool::new("count", Transient).unwrap();
/// let layer = ResilientLayer::new(tool, |word: &String| Some(word.clone()));
/// assert_eq!(layer.layer(flaky).oneshot("tide".to_owned()).await.unwrap(), 4);
/// # }
/// ```
pub struct ResilientLayer<Request, Response, P = LoadedPolicy> {
    pub(crate) tool: Tool<P>,
    pub(crate) repeat: Reader<Request, Request>,
    pub(crate) fault: Reader<Response, Fault>,
    pub(crate) key: Reader<Request, String>,
}

impl<Request, Response, P> ResilientLayer<Request, Response, P> {
    /// A layer for any service.
    ///
    /// `repeat` copies a request that is safe to send again. For any other it gives `None`, and that
    /// request is sent once, whatever the policy says.
    pub fn new(
        tool: Tool<P>,
        repeat: impl Fn(&Request) -> Option<Request> + Send + Sync + 'static,
    ) -> Self {
        let repeat = Arc::new(repeat);
        ResilientLayer { tool, repeat, fault: Arc::new(|_| None), key: Arc::new(|_| None) }
    }

    /// Says which responses are failures. The policy acts on them as on errors, and if it gives
    /// up, the caller gets the last one as an `Ok`.
    #[must_use]
    pub fn fault(
        mut self,
        fault: impl Fn(&Response) -> Option<Fault> + Send + Sync + 'static,
    ) -> Self {
        self.fault = Arc::new(fault);
        self
    }

    /// Gives each host or tenant a breaker and limits of its own. Requests with no key share theirs.
    #[must_use]
    pub fn key(mut self, key: impl Fn(&Request) -> Option<String> + Send + Sync + 'static) -> Self {
        self.key = Arc::new(key);
        self
    }
}

impl<S, Request, Response, P> Layer<S> for ResilientLayer<Request, Response, P> {
    type Service = Resilient<S, Request, Response, P>;

    fn layer(&self, inner: S) -> Self::Service {
        Resilient { inner, layer: self.clone() }
    }
}

impl<Request, Response, P> Clone for ResilientLayer<Request, Response, P> {
    fn clone(&self) -> Self {
        ResilientLayer {
            tool: self.tool.clone(),
            repeat: Arc::clone(&self.repeat),
            fault: Arc::clone(&self.fault),
            key: Arc::clone(&self.key),
        }
    }
}

impl<Request, Response, P> fmt::Debug for ResilientLayer<Request, Response, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResilientLayer").field("tool", &self.tool).finish_non_exhaustive()
    }
}
