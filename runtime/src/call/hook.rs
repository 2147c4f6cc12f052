//! Calling a hook of an async tool, which may itself be sync or async.
//!
//! Awaiting `ready(value)` would do for a sync hook, but would hold the value across an `await`,
//! and a `Box<dyn Error>` there costs the tool's future its `Send`. So a sync hook's value comes
//! back at once, and the future that stands in for it holds nothing.

use std::future::Pending;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;

use crate::frame::Place;

/// What a hook returned: a `T`, or a future of one. `C` is kept for the caller meanwhile.
#[diagnostic::on_unimplemented(
    message = "this function returns `{Self}`, but the option needs `{T}`",
    label = "expected `{T}`, or a future of it"
)]
pub trait Hook<T, C, When> {
    /// The future to await if the hook is async.
    type Later: Future<Output = (T, C)>;

    /// The value, or else a future of it that runs in `place`.
    fn split(self, carried: C, place: Option<Place>) -> Result<(T, C), Self::Later>;
}

/// Marks a sync hook.
pub enum Now {}
/// Marks an async hook.
pub enum Later {}

#[diagnostic::do_not_recommend]
impl<T, C> Hook<T, C, Now> for T {
    type Later = Pending<(T, C)>;

    #[inline]
    fn split(self, carried: C, _: Option<Place>) -> Result<(T, C), Self::Later> {
        Ok((self, carried))
    }
}

#[diagnostic::do_not_recommend]
impl<F: Future, C> Hook<F::Output, C, Later> for F {
    type Later = Carrying<F, C>;

    fn split(self, carried: C, place: Option<Place>) -> Result<(F::Output, C), Self::Later> {
        Err(Carrying { future: self, carried: Some(carried), place })
    }
}

pin_project! {
    /// An async hook, and what its caller wants back afterwards.
    pub struct Carrying<F, C> {
        #[pin]
        future: F,
        carried: Option<C>,
        place: Option<Place>,
    }
}

impl<F: Future, C> Future for Carrying<F, C> {
    type Output = (F::Output, C);

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let _inside = this.place.map(Place::enter);
        let output = ready!(this.future.poll(cx));
        this.carried.take().map_or(Poll::Pending, |carried| Poll::Ready((output, carried)))
    }
}
