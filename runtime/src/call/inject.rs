//! Carrying out the test kit's delays and faults, ahead of an attempt's body.

use std::task::{Context, Poll, ready};

use super::state::State;
use super::{Call, Full, Spec};
use crate::stop::Cause;
use crate::testing::hooks;
use crate::wait::Boxed;
use crate::{Fault, Stop};

/// What is still to be done to an attempt. Hedged attempts each have their own.
pub(super) struct Injected {
    attempt: u32,
    delay: Boxed<'static, ()>,
    fault: Option<Fault>,
}

impl State<'_> {
    /// Asks the kit about the attempt that has just been counted.
    pub(super) fn inject(&mut self) {
        let order = hooks::attempt(&self.spec.name, !self.spec.is(Spec::UNSTOPPABLE));
        if order.fault.is_none() && order.delay.is_zero() {
            return;
        }
        let sleep = (!order.delay.is_zero())
            .then(|| self.spec.timers().sleep_until(self.now() + order.delay));
        let delay = Box::pin(async {
            if let Some(sleep) = sleep {
                sleep.await;
            }
        });
        self.injected.push(Injected { attempt: self.report.attempts, delay, fault: order.fault });
    }
}

impl Call<'_> {
    /// Resolves when the body may run, or to the failure that takes its place.
    #[inline]
    pub(super) fn poll_injected(&mut self, cx: &mut Context<'_>) -> Poll<Option<Stop>> {
        let Some(Full { state, frame, .. }) = self.full.as_deref_mut() else {
            return Poll::Ready(None);
        };
        let own = |injected: &Injected| injected.attempt == frame.attempt;
        let Some(place) = state.injected.iter().position(own) else { return Poll::Ready(None) };
        ready!(state.injected[place].delay.as_mut().poll(cx));
        Poll::Ready(state.injected.remove(place).fault.map(|fault| {
            let cause = Cause::Injected { kind: fault.kind(), retry: fault.allows_retry() };
            state.stop(cause).with_retry_after(fault.retry_after())
        }))
    }

    /// [`Call::poll_injected`] for a sync tool.
    #[inline]
    pub(super) fn injected_blocking(&mut self) -> Option<Stop> {
        self.full.as_ref().filter(|full| !full.state.injected.is_empty())?;
        crate::wait::block_on(std::future::poll_fn(|cx| self.poll_injected(cx)))
    }
}
