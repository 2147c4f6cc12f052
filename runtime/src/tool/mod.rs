//! Wrapping a call in a policy without the attribute.

mod loaded;

use std::sync::Arc;

pub use self::loaded::{AnyPolicy, AnyPolicyFor, LoadedPolicy, PolicyError};
use crate::call::failure::Failure;
use crate::call::{Call, Spec};
use crate::keyed::Key;
use crate::label::Label;
use crate::name::Name;
use crate::{Breaker, Classifiable, Stop};

/// A tool that is known only at run time: a name, a policy and their state.
pub struct Tool<P = LoadedPolicy>(Arc<Armed<P>>);

struct Armed<P> {
    policy: P,
    spec: Spec,
    breaker: Option<Breaker>,
}

impl<P: AnyPolicy> Tool<P> {
    /// A tool with fresh state.
    pub fn new(name: impl Into<String>, policy: P) -> Tool<P> {
        let (name, options) = (Name::from(name.into()), policy.options());
        let breaker = options
            .settings
            .breaker
            .map(|rule| Breaker::labelled(rule, Label::Named(name.clone())));
        let traits = if policy.retries() { Spec::RETRIES } else { 0 };
        let id = Some(Key::of(&name).0 as u64);
        let spec = Spec::named(name, id, options.settings, traits, options.max_calls);
        Tool(Arc::new(Armed { policy, spec, breaker }))
    }

    /// Makes one call. `attempt` makes the future of each attempt.
    ///
    /// # Errors
    ///
    /// The last attempt's own error, or a [`Stop`] for a refusal or a timeout.
    pub async fn call<T, E, How, F>(&self, mut attempt: impl FnMut() -> F) -> Result<T, E>
    where
        P: AnyPolicyFor<E>,
        E: Classifiable<How> + From<Stop>,
        F: Future<Output = Result<T, E>>,
    {
        let Armed { policy, spec, breaker } = &*self.0;
        let mut call = Call::new(spec, breaker.as_ref());
        loop {
            let failure: Failure<E> = 'turn: {
                if let Err(stop) = call.ready().await {
                    break 'turn Failure::Stopped(stop);
                }
                match call.attempt(async { attempt().await }).await {
                    Ok(value) => {
                        call.succeeded();
                        return Ok(value);
                    }
                    Err(failure) => failure,
                }
            };
            let failure = call.failed(failure, E::fault, |error, kind| policy.row_of(error, kind));
            if !call.again() {
                return Err(failure.into_stop().map_or_else(|own| own, E::from));
            }
        }
    }
}
