//! A whole turn of the loop in two steps, for tools with nothing to do in between:
//!
//! ```text
//! loop {
//!     let outcome = call.turn(timer, ticket, body).await;
//!     if let Some(result) = settle_by(&mut call, outcome, classify, row) { return result }
//! }
//! ```
//!
//! With one `await` and no `match`, such a tool costs rustc little more than half as much.

use std::future::poll_fn;
use std::hint::cold_path;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;
use resilient_tools_policies::Row;

use super::Call;
use super::failure::{Failure, FromStop};
use super::light::Stopped;
use super::timer::Timer;
use crate::guard::Ticket;
use crate::wait::block_on;
use crate::{Classifiable, Fault, Kind};

/// The loop guard's ticket, or `()` for a tool with no guard.
pub trait Guard {
    /// The call was let through.
    fn ran(&mut self) {}
}

impl Guard for () {}

impl Guard for &mut Ticket {
    #[inline(always)]
    fn ran(&mut self) {
        Ticket::ran(self);
    }
}

pin_project! {
    /// [`Call::ready`], and then an attempt.
    pub struct Turn<'c, 'a, T, G, F> {
        #[pin]
        body: F,
        #[pin]
        timer: T,
        guard: G,
        call: &'c mut Call<'a>,
    }
}

impl<T: Timer, G: Guard, F: Future> Future for Turn<'_, '_, T, G, F> {
    type Output = Result<F::Output, Stopped>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        if !this.call.is_light() {
            cold_path();
            ready!(this.call.poll_layers(false, cx))?;
        }
        this.guard.ran();
        this.call.poll_attempt(this.body, this.timer, cx)
    }
}

impl<'a> Call<'a> {
    /// Waits until an attempt is admitted, and runs it.
    #[inline(always)]
    pub fn turn<T, G, F>(&mut self, timer: T, guard: G, body: F) -> Turn<'_, 'a, T, G, F> {
        Turn { body, timer, guard, call: self }
    }

    /// [`Call::turn`] for a sync tool.
    #[inline(always)]
    pub fn turn_blocking<R>(
        &mut self,
        mut guard: impl Guard,
        body: impl FnOnce() -> R,
    ) -> Result<R, Stopped> {
        if !self.is_light() {
            cold_path();
            self.pass_blocking()?;
        }
        guard.ran();
        #[cfg(feature = "testing")]
        if let Some(stop) = self.injected_blocking() {
            return Err(Stopped(Some(Box::new(stop))));
        }
        Ok(self.within(None, body))
    }

    #[inline(never)]
    fn pass_blocking(&mut self) -> Result<(), Stopped> {
        block_on(poll_fn(|cx| self.poll_layers(false, cx)))
    }

    #[inline(never)]
    fn stopped<E: FromStop>(
        &mut self,
        stopped: Stopped,
        classify: impl FnOnce(&E) -> Fault,
        row: impl Fn(Option<&E>, Kind) -> Row<'a>,
    ) -> Option<E> {
        // Apart from the rest, the `Stop` is made where it is returned and never copied.
        if stopped.0.is_none() && self.ends_unheard(row(None, Kind::CircuitOpen)) {
            return Some(E::from_failure(Failure::Stopped(self.unpack(stopped))));
        }
        self.unless_again(Failure::Stopped(self.unpack(stopped)), classify, row)
    }

    #[cold]
    #[inline(never)]
    fn unless_again<E: FromStop>(
        &mut self,
        failure: Failure<E>,
        classify: impl FnOnce(&E) -> Fault,
        row: impl FnOnce(Option<&E>, Kind) -> Row<'a>,
    ) -> Option<E> {
        let failure = self.failed(failure, classify, row);
        (!self.again()).then(|| E::from_failure(failure))
    }
}

/// [`settle_by`] for a tool with neither `classify` nor `policy`. It spares rustc two closures.
#[inline(always)]
pub fn settle<T, E: FromStop + Classifiable<How>, How>(
    call: &mut Call<'_>,
    outcome: Result<Result<T, E>, Stopped>,
) -> Option<Result<T, E>> {
    settle_by(call, outcome, E::fault, call.spec.rows())
}

/// The call's result, unless there is to be another turn.
#[inline(always)]
pub fn settle_by<'a, T, E: FromStop>(
    call: &mut Call<'a>,
    outcome: Result<Result<T, E>, Stopped>,
    classify: impl FnOnce(&E) -> Fault,
    row: impl Fn(Option<&E>, Kind) -> Row<'a>,
) -> Option<Result<T, E>> {
    let error = match outcome {
        Ok(Ok(value)) => {
            call.succeeded();
            return Some(Ok(value));
        }
        Ok(Err(error)) => call.unless_again(Failure::Own(error), classify, row),
        Err(stopped) => call.stopped(stopped, classify, row),
    };
    cold_path();
    error.map(Err)
}
