//! The circuit breaker.
//!
//! A retry is for one call's blip and a breaker for an outage across calls. So a breaker is asked
//! before each attempt, but records one outcome for each call.

mod health;
mod permit;
mod shared;

use std::fmt;
use std::time::Duration;

use resilient_tools_policies::BreakerRule;
use serde::Serialize;

pub(crate) use self::health::{Admission, Answer, Notice};
use self::health::{Change, Health};
pub use self::permit::Permit;
use crate::clock::Time;
use crate::fleet::backend::Order;
use crate::fleet::{Identity, board};
use crate::keyed::{Held, Key, Keyed};
use crate::label::{Label, Site};
use crate::name::Name;
use crate::stop::Cause;
use crate::wait::block_on;
use crate::{BreakerState, Stop, report};

/// The rule of a model's breaker, unless one is given.
const DEFAULT_RULE: BreakerRule =
    BreakerRule { calls: 3, percent: None, cool_down: Duration::from_secs(30) };

/// A circuit breaker that several tools can share, or that works alone.
///
/// Make one with [`breaker!`](crate::breaker), or parse its rule at run time.
///
/// ```
/// use resilient_tools::{Breaker, BreakerState, breaker, resilient};
///
/// static GITHUB: Breaker = breaker!("3/30s");
///
/// #[resilient(breaker = GITHUB)]
/// fn stars(repo: &str) -> std::io::Result<u32> {
///     Ok(7)
/// }
///
/// GITHUB.force_open();
/// assert!(stars("tokio").is_err());
/// GITHUB.reset();
/// assert_eq!(stars("tokio").unwrap(), 7);
/// assert_eq!(GITHUB.state(), BreakerState::Closed);
/// ```
pub struct Breaker {
    rule: BreakerRule,
    label: Label,
    identity: Identity,
    health: Keyed<Health>,
}

impl Breaker {
    #[doc(hidden)]
    #[must_use]
    pub const fn __new(rule: Option<BreakerRule>, site: Site) -> Breaker {
        let rule = if let Some(rule) = rule { rule } else { DEFAULT_RULE };
        Breaker::labelled(rule, Label::Site(site))
    }

    pub(crate) const fn labelled(rule: BreakerRule, label: Label) -> Breaker {
        Breaker { rule, label, identity: Identity::new(), health: Keyed::new(Health::new()) }
    }

    /// Gives it a name. In a fleet, breakers of one name share their state.
    ///
    /// One that is a `static` is known by its path without this. Any other stays in its process.
    #[must_use]
    pub const fn named(mut self, name: &'static str) -> Breaker {
        // A const function cannot drop them.
        std::mem::forget(std::mem::replace(&mut self.label, Label::Given(name)));
        std::mem::forget(std::mem::replace(&mut self.identity, Identity::new()));
        self
    }

    /// The state for calls without a `key`.
    #[must_use]
    pub fn state(&self) -> BreakerState {
        self.circuit(None).state()
    }

    /// Closes the breaker, for every key, and forgets its failures and any server's hint.
    pub fn reset(&self) {
        let plain = self.circuit(None);
        plain.reset();
        for key in plain.shared().into_iter().flat_map(|(_, id)| board::keys(id.of)) {
            self.circuit(Some(key)).reset();
        }
        for health in self.health.of_keys() {
            plain.announce(None, health.reset(&self.rule));
        }
    }

    /// Refuses every call, whatever its key, until [`reset`](Breaker::reset).
    pub fn force_open(&self) {
        self.circuit(None).force_open();
    }

    /// Asks to make one call, for code that does not use the attribute. In a fleet, a probe blocks
    /// for one round trip.
    ///
    /// # Errors
    ///
    /// `circuit_open` while the breaker is open or another call is its probe, and `rate_limited`
    /// while a server's hint holds callers back. Both say when to come back.
    pub fn admit(&self) -> Result<Permit<'_>, Stop> {
        self.circuit(None).admit()
    }

    /// The part of this breaker that serves one `key`, or one model.
    ///
    /// The value must be of the type that the tool gives, give or take a reference.
    pub fn for_key<K: Serialize + ?Sized>(&self, key: &K) -> Circuit<'_> {
        self.circuit(Some(Key::of(key)))
    }

    pub(crate) fn circuit(&self, key: Option<Key>) -> Circuit<'_> {
        Circuit { breaker: self, key, health: self.health.get(key, Health::new) }
    }

    /// The state of calls without a key, for those that need nothing but a look at it.
    #[inline]
    pub(crate) fn plain(&self) -> &Health {
        &self.health.plain
    }
}

impl fmt::Debug for Breaker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.circuit(None).fmt(f)
    }
}

/// The part of a [`Breaker`] that serves one key or model.
pub struct Circuit<'a> {
    breaker: &'a Breaker,
    key: Option<Key>,
    health: Held<'a, Health>,
}

impl<'a> Circuit<'a> {
    /// Whether calls with this key go through.
    #[must_use]
    pub fn state(&self) -> BreakerState {
        self.catch_up();
        if self.is_forced() { BreakerState::ForcedOpen } else { self.health.state(Time::now()) }
    }

    /// Closes the circuit, and forgets its failures and any server's hint.
    pub fn reset(&self) {
        self.catch_up();
        self.announce(None, self.health.reset(&self.breaker.rule));
        self.tell(Order::Reset);
    }

    /// Refuses every call with this key until [`reset`](Circuit::reset).
    pub fn force_open(&self) {
        self.catch_up();
        self.announce(None, self.health.force_open(&self.breaker.rule));
        self.tell(Order::Force);
    }

    /// Asks to make one call with this key.
    ///
    /// # Errors
    ///
    /// As for [`Breaker::admit`].
    pub fn admit(self) -> Result<Permit<'a>, Stop> {
        let (name, now) = (self.breaker.label.name(), Time::now());
        let mut permit = Permit::new(self, name.clone(), None);
        let mut answer = permit.ask(now);
        while let Some(reply) = permit.ask_fleet() {
            permit.ruled(block_on(reply).ok());
            answer = permit.ask(Time::now());
        }
        match answer {
            Answer::Go(_) => Ok(permit),
            Answer::HeldUntil(until) => Err(refusal(name, Cause::HeldBack, until, now)),
            Answer::RefusedUntil(until) => Err(refusal(name, Cause::CircuitOpen, until, now)),
        }
    }

    /// Until when calls are refused, if they are.
    pub(crate) fn refusal(&self, now: Time) -> Option<Time> {
        self.catch_up();
        if self.is_forced() { Some(Time::NEVER) } else { self.health.refusal(now) }
    }

    /// When calls are next let through, be it after a cool-down or a server's hint.
    pub(crate) fn back_at(&self, now: Time) -> Time {
        self.refusal(now).unwrap_or(now).max(self.health.held_until())
    }

    /// Whether the whole breaker, and so each of its circuits, is forced open.
    fn is_forced(&self) -> bool {
        self.breaker.health.get(None, Health::new).is_forced()
    }

    fn announce(&self, tool: Option<&Name>, change: Change) {
        if let Some(state) = change {
            let name = tool.cloned().unwrap_or_else(|| self.breaker.label.name());
            report::breaker_changed(name, state, self.breaker.rule.cool_down);
        }
    }
}

impl fmt::Debug for Circuit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.breaker.label.name();
        f.debug_struct("Breaker").field("name", &name).field("state", &self.state()).finish()
    }
}

/// A refusal that lasts until a given time, or indefinitely.
#[inline]
pub(crate) fn refusal(tool: Name, cause: Cause, until: Time, now: Time) -> Stop {
    Stop::new(tool, cause).with_retry_after((until != Time::NEVER).then(|| until.since(now)))
}
