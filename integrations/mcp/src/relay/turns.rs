//! Taking turns within one task, in a fixed order, at little cost to those with nothing to do.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use futures_util::task::AtomicWaker;

#[derive(Default)]
struct Alarm {
    is_idle: AtomicBool,
    task: AtomicWaker,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.is_idle.store(false, Ordering::SeqCst);
        self.task.wake();
    }
}

/// Polls `work` only when it has been woken itself, and not whenever something beside it has.
pub(super) async fn when_woken<F: Future>(work: F) -> F::Output {
    let (mut work, alarm) = (pin!(work), Arc::new(Alarm::default()));
    let waker = Waker::from(Arc::clone(&alarm));
    poll_fn(|cx| {
        alarm.task.register(cx.waker());
        match alarm.is_idle.swap(true, Ordering::SeqCst) {
            true => Poll::Pending,
            false => work.as_mut().poll(&mut Context::from_waker(&waker)),
        }
    })
    .await
}

/// Lets the rest of the task have a turn. Tokio's `yield_now` would also ask the system for events.
pub(super) async fn pass_turn() {
    let mut has_passed = false;
    poll_fn(|cx| {
        if std::mem::replace(&mut has_passed, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
