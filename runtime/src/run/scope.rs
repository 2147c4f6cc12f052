//! The current run, which follows a future through any executor by being set on each poll.

use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::task::{Context, Poll};

use pin_project_lite::pin_project;

use super::Run;
use crate::{Action, frame};

thread_local! {
    static CURRENT: RefCell<Option<Run>> = const { RefCell::new(None) };
    /// The action with which the last failed call ended.
    static DECIDED: Cell<Option<Action>> = const { Cell::new(None) };
}

/// Lends the current run to `read`, which must not run a user's code.
pub(crate) fn with_current<T>(read: impl FnOnce(&Run) -> T) -> Option<T> {
    CURRENT.try_with(|current| current.borrow().as_ref().map(read)).ok().flatten()
}

pub(super) fn note_decision(action: Action) {
    DECIDED.set(Some(action));
}

impl Run {
    /// The run that this code is in.
    #[must_use]
    pub fn current() -> Option<Run> {
        with_current(Run::clone)
    }

    /// Puts a future in this run.
    pub fn scope<F: IntoFuture>(&self, future: F) -> Scoped<F::IntoFuture> {
        Scoped { run: Some(self.clone()), future: Some(future.into_future()) }
    }

    /// Keeps a future in the current run, if there is one, wherever it is polled:
    /// `tokio::spawn(Run::follow(work))`.
    pub fn follow<F: IntoFuture>(future: F) -> Scoped<F::IntoFuture> {
        Scoped { run: Run::current(), future: Some(future.into_future()) }
    }

    /// Runs a closure in this run.
    pub fn enter<T>(&self, body: impl FnOnce() -> T) -> T {
        within(&mut Some(self.clone()), body)
    }

    /// Makes one call in this run. If it fails, this also gives the action that its policy ended
    /// on: `fail`, `skip`, `replan`, `handoff` or `terminate`. Calls may run concurrently, each in
    /// its own `decide`.
    pub async fn decide<T, E>(
        &self,
        call: impl IntoFuture<Output = Result<T, E>>,
    ) -> (Result<T, E>, Option<Action>) {
        let mut call = std::pin::pin!(self.scope(call));
        let mut action = None;
        let polls = std::future::poll_fn(|cx| noting(&mut action, || call.as_mut().poll(cx)));
        let result = polls.await;
        let action = action.filter(|_| result.is_err());
        (result, action)
    }

    /// [`decide`](Run::decide), for sync tools.
    pub fn decide_blocking<T, E>(
        &self,
        call: impl FnOnce() -> Result<T, E>,
    ) -> (Result<T, E>, Option<Action>) {
        let mut action = None;
        let result = noting(&mut action, || self.enter(call));
        let action = action.filter(|_| result.is_err());
        (result, action)
    }
}

/// Runs `body`, and keeps in `action` the last decision made inside it.
fn noting<T>(action: &mut Option<Action>, body: impl FnOnce() -> T) -> T {
    struct Leave<'a>(&'a mut Option<Action>, Option<Action>);
    impl Drop for Leave<'_> {
        fn drop(&mut self) {
            *self.0 = DECIDED.replace(self.1);
        }
    }
    let outer = DECIDED.replace(*action);
    let _leave = Leave(action, outer);
    body()
}

/// Runs `body` with `run` as the current one. The handle is moved in and out, never cloned.
fn within<T>(run: &mut Option<Run>, body: impl FnOnce() -> T) -> T {
    struct Leave<'a>(&'a mut Option<Run>);
    impl Drop for Leave<'_> {
        fn drop(&mut self) {
            swap(self.0);
        }
    }
    fn swap(run: &mut Option<Run>) {
        // While a thread ends its locals may be gone, and then there is no run to be in.
        let _ = CURRENT.try_with(|current| std::mem::swap(&mut *current.borrow_mut(), run));
    }
    if run.as_ref().is_none_or(|run| with_current(|current| current == run) == Some(true)) {
        return body();
    }
    swap(run);
    let _leave = Leave(run);
    frame::at_top_of_run(body)
}

pin_project! {
    /// A future that is polled, and dropped, in a [`Run`].
    #[derive(Debug)]
    #[must_use = "futures do nothing unless polled"]
    pub struct Scoped<F> {
        run: Option<Run>,
        #[pin]
        future: Option<F>,
    }

    impl<F> PinnedDrop for Scoped<F> {
        fn drop(this: Pin<&mut Self>) {
            let mut this = this.project();
            within(this.run, || this.future.set(None));
        }
    }
}

impl<F: Future> Future for Scoped<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let future = this.future.as_pin_mut().expect("the future is taken only on drop");
        within(this.run, || future.poll(cx))
    }
}
