//! What a circuit hears from a fleet, and tells it.

use super::Circuit;
use crate::fleet::backend::{Backend, Id, Order};
use crate::fleet::board;

impl Circuit<'_> {
    pub(super) fn shared(&self) -> Option<(&'static dyn Backend, Id)> {
        self.breaker.identity.shared(&self.breaker.label, self.key)
    }

    /// Adopts the fleet's latest word. It makes no round trip.
    pub(super) fn catch_up(&self) {
        let Some((_, id)) = self.shared() else { return };
        // The whole breaker may have been forced open.
        if self.key.is_some() {
            self.breaker.circuit(None).catch_up();
        }
        if let Some(notice) = board::read(id) {
            self.announce(None, self.health.adopt(&self.breaker.rule, notice, None));
        }
    }

    /// Passes a change on, without waiting.
    pub(super) fn tell(&self, order: Order) {
        let Some((backend, id)) = self.shared() else { return };
        if order == Order::Reset {
            board::end_hold(id);
        }
        backend.breaker(id, order);
    }
}
