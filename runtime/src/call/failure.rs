//! The ways in which one turn of a call's loop can fail.

use std::convert::Infallible;

use crate::{Fault, Stop};

/// Why there is no `Ok` yet. `S` is [`Stop`], or `Infallible` for an `unstoppable` tool.
pub enum Failure<E, S = Stop> {
    /// The body, or `after`, failed.
    Own(E),
    /// `before` refused an argument.
    Refused(E),
    /// The wrapper refused the call, or cut an attempt short.
    Stopped(S),
}

impl<E, S> Failure<E, S> {
    /// The wrapper's error, or else the tool's own.
    pub fn into_stop(self) -> Result<S, E> {
        match self {
            Failure::Own(error) | Failure::Refused(error) => Err(error),
            Failure::Stopped(stop) => Ok(stop),
        }
    }
}

impl<E> From<Stop> for Failure<E> {
    fn from(stop: Stop) -> Self {
        Failure::Stopped(stop)
    }
}

/// What a tool does with a [`Stop`]: takes it, or cannot and goes on.
pub trait Stops: Sized {
    /// The stop, if the tool can return one.
    fn accept(stop: Stop) -> Option<Self>;
    /// The stop that was accepted.
    fn get(&self) -> &Stop;
}

impl Stops for Stop {
    #[inline]
    fn accept(stop: Stop) -> Option<Stop> {
        Some(stop)
    }

    #[inline]
    fn get(&self) -> &Stop {
        self
    }
}

impl Stops for Infallible {
    fn accept(_: Stop) -> Option<Infallible> {
        None
    }

    fn get(&self) -> &Stop {
        match *self {}
    }
}

/// An error type that can carry a refusal.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot hold a refusal: it does not implement `From<Stop>`",
    label = "a breaker, a guard, a timeout or a run can stop any call",
    note = "implement `From<resilient_tools::Stop>` for it (with thiserror: `Stopped(#[from] Stop)`)",
    note = "or add `on_stop = path` to turn the `Stop` into a result, or `unstoppable` if the tool only retries"
)]
pub trait FromStop: Sized {
    /// The tool's own error, or else the error for the stop.
    fn from_failure(failure: Failure<Self>) -> Self;
}

#[diagnostic::do_not_recommend]
impl<E: From<Stop>> FromStop for E {
    #[inline]
    fn from_failure(failure: Failure<E>) -> E {
        failure.into_stop().map_or_else(|own| own, E::from)
    }
}

/// What a `classify` function returns.
#[diagnostic::on_unimplemented(
    message = "this function returns `{Self}`, but `classify` needs a `Fault` or a `Kind`",
    label = "expected `fn(&E) -> Fault`",
    note = "say what went wrong, such as `Kind::Network`; the policy decides whether to retry it"
)]
pub trait IntoFault {
    /// The fault.
    fn into_fault(self) -> Fault;
}

#[diagnostic::do_not_recommend]
impl<T: Into<Fault>> IntoFault for T {
    #[inline]
    fn into_fault(self) -> Fault {
        self.into()
    }
}

/// A tool's return type: a `Result`, under whatever alias. It has no associated types, because each
/// use of one would repeat the error.
#[diagnostic::on_unimplemented(
    message = "a `#[resilient]` function must return a `Result`, not `{Self}`",
    label = "there is no error here to recover from",
    note = "return `Result<{Self}, E>`"
)]
pub trait Declared<T, E> {
    /// Itself.
    fn into_result(self) -> Result<T, E>;
    /// Itself.
    fn from_result(result: Result<T, E>) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T, E> Declared<T, E> for Result<T, E> {
    #[inline]
    fn into_result(self) -> Self {
        self
    }

    #[inline]
    fn from_result(result: Self) -> Self {
        result
    }
}

/// Names the two halves of what an attempt gives.
pub trait ToolResult {
    /// The value.
    type Ok;
    /// The error.
    type Err;
    /// Itself.
    fn into_result(self) -> Result<Self::Ok, Self::Err>;
}

impl<T, E> ToolResult for Result<T, E> {
    type Ok = T;
    type Err = E;

    #[inline]
    fn into_result(self) -> Self {
        self
    }
}
