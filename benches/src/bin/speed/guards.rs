//! Other loop guards, put in front of a contender.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::hint::black_box;

use benches::{Answer, Error, Wrapped};
use serde_json::{Value, json};
use tool_loop_guard::LoopGuard;

/// Decides whether a call with this number may run. Each task makes its own.
pub trait Guard: Send + Sync + 'static {
    fn new(query: &'static str) -> Self;
    fn allows(&mut self, input: u64) -> bool;
}

/// The smallest window that catches three in a row, which is also the quickest.
fn three_in_a_row() -> LoopGuard {
    LoopGuard::with_capacity(3, 3)
}

/// tool-loop-guard, starting from a function's typed arguments as we do.
pub struct FromArguments(LoopGuard, &'static str);

impl Guard for FromArguments {
    fn new(query: &'static str) -> Self {
        FromArguments(three_in_a_row(), query)
    }

    fn allows(&mut self, input: u64) -> bool {
        self.0.record("search", &json!({ "query": black_box(self.1), "page": input })).is_ok()
    }
}

/// tool-loop-guard in a dispatcher, which holds the arguments as JSON already.
pub struct FromJson(LoopGuard, Value);

impl Guard for FromJson {
    fn new(query: &'static str) -> Self {
        FromJson(three_in_a_row(), json!({ "query": query, "page": 0 }))
    }

    fn allows(&mut self, input: u64) -> bool {
        *self.1.get_mut("page").expect("the field is there") = input.into();
        self.0.record("search", &self.1).is_ok()
    }
}

/// Compares a hash with the last call's: no cycles, no expiry, no sharing.
pub struct ByHand {
    query: &'static str,
    last: u64,
    repeats: u32,
}

impl Guard for ByHand {
    fn new(query: &'static str) -> Self {
        ByHand { query, last: 0, repeats: 0 }
    }

    fn allows(&mut self, input: u64) -> bool {
        let mut hasher = DefaultHasher::new();
        (black_box(self.query), input).hash(&mut hasher);
        let hash = hasher.finish();
        self.repeats = if hash == self.last { self.repeats + 1 } else { 1 };
        self.last = hash;
        self.repeats < 3
    }
}

pub fn guard<G: Guard>(query: &'static str, inner: impl Wrapped) -> impl Wrapped {
    Guarded { guard: G::new(query), query, inner }
}

struct Guarded<G, W> {
    guard: G,
    query: &'static str,
    inner: W,
}

impl<G: Guard, W: Clone> Clone for Guarded<G, W> {
    fn clone(&self) -> Self {
        Guarded { guard: G::new(self.query), query: self.query, inner: self.inner.clone() }
    }
}

impl<G: Guard, W: Wrapped> Wrapped for Guarded<G, W> {
    type Error = Error;

    async fn call(&mut self, input: u64) -> Answer {
        if !self.guard.allows(input) {
            return Err(Error::Refused);
        }
        self.inner.call(input).await.map_err(Into::into)
    }
}
