//! One step of a plan, and what steps give each other.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::BoxFuture;

type Ran<E> = Result<serde_json::Result<Value>, E>;

/// One step of a [`Plan`](super::Plan).
#[must_use]
pub struct Step<'a, E> {
    pub(super) name: String,
    pub(super) recoverable: Option<bool>,
    pub(super) body: Box<dyn FnMut(Outputs) -> BoxFuture<'a, Ran<E>> + Send + 'a>,
}

impl<'a, E> Step<'a, E> {
    /// A step whose output is what `body` returns, as JSON.
    pub fn new<T, F>(
        name: impl Into<String>,
        mut body: impl FnMut(Outputs) -> F + Send + 'a,
    ) -> Step<'a, E>
    where
        T: Serialize,
        F: Future<Output = Result<T, E>> + Send + 'a,
    {
        let body = move |outputs| -> BoxFuture<'a, Ran<E>> {
            let work = body(outputs);
            Box::pin(async { work.await.map(serde_json::to_value) })
        };
        Step { name: name.into(), recoverable: None, body: Box::new(body) }
    }

    /// Overrides what the kind of a failure says. With `false` every failure of this step is
    /// terminal, whatever the policy. With `true` a plan with no policy also retries permanent and
    /// wrapper kinds; never security kinds.
    pub fn recoverable(mut self, recoverable: bool) -> Self {
        self.recoverable = Some(recoverable);
        self
    }
}

impl<E> fmt::Debug for Step<'_, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Step").field(&self.name).finish()
    }
}

/// The outputs of the completed steps, by name. A cheap `Clone` handle.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outputs(Arc<BTreeMap<String, Value>>);

impl Outputs {
    /// The output of a step, as a `T`.
    ///
    /// # Errors
    /// If the step has none, as when it was skipped, or it is not a `T`.
    pub fn get<'de, T: Deserialize<'de>>(&'de self, step: &str) -> Result<T, OutputError> {
        let error = |cause| OutputError { step: step.to_owned(), cause };
        T::deserialize(self.value(step).ok_or_else(|| error(None))?).map_err(|e| error(Some(e)))
    }

    /// The output of a step, if it has one.
    #[must_use]
    pub fn value(&self, step: &str) -> Option<&Value> {
        self.0.get(step)
    }

    /// Each step's name and output, in order of name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().map(|(step, value)| (&**step, value))
    }

    pub(super) fn insert(&mut self, step: String, value: Value) {
        Arc::make_mut(&mut self.0).insert(step, value);
    }
}

/// A step has no output, or not of the type that was asked for.
#[derive(Debug)]
pub struct OutputError {
    step: String,
    cause: Option<serde_json::Error>,
}

impl fmt::Display for OutputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.cause {
            None => write!(f, "step `{}` has no output", self.step),
            Some(_) => write!(f, "the output of step `{}` has another type", self.step),
        }
    }
}

impl std::error::Error for OutputError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.as_ref().map(|cause| cause as _)
    }
}
