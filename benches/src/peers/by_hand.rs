//! The loop that a careful programmer writes without a library.
//!
//! It is a floor and not a peer: it has no single probe, server hints, events or runs.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::{Duration, Instant};

use super::{ATTEMPTS, Settings};
use crate::{Answer, Body, Error, Wrapped};

/// An async retry loop around a counter of failures.
pub fn new(settings: Settings, body: impl Body) -> impl Wrapped {
    Loop { state: Arc::new(State::new(settings)), body }
}

/// The same loop, blocking.
pub fn blocking(
    settings: Settings,
    body: impl Fn(u64) -> Answer + Sync,
) -> impl Fn(u64) -> Answer + Sync {
    let state = State::new(settings);
    move |input| {
        let mut attempt = 0;
        loop {
            state.admit()?;
            match body(input) {
                Ok(value) => return Ok(state.succeeded(value)),
                Err(error) => std::thread::sleep(state.failed(error, attempt)?),
            }
            attempt += 1;
        }
    }
}

#[derive(Clone)]
struct Loop<B> {
    state: Arc<State>,
    body: B,
}

impl<B: Body> Wrapped for Loop<B> {
    type Error = Error;

    #[inline]
    async fn call(&mut self, input: u64) -> Answer {
        let mut attempt = 0;
        loop {
            self.state.admit()?;
            let wait = match (self.body)(input).await {
                Ok(value) => return Ok(self.state.succeeded(value)),
                Err(error) => self.state.failed(error, attempt)?,
            };
            tokio::time::sleep(wait).await;
            attempt += 1;
        }
    }
}

struct State {
    settings: Settings,
    born: Instant,
    failures: AtomicU32,
    open_until_ms: AtomicU64,
}

impl State {
    fn new(settings: Settings) -> State {
        State { settings, born: Instant::now(), failures: 0.into(), open_until_ms: 0.into() }
    }

    #[inline]
    fn admit(&self) -> Result<(), Error> {
        let open = self.failures.load(Relaxed) >= self.settings.failures
            && (self.born.elapsed().as_millis() as u64) < self.open_until_ms.load(Relaxed);
        if open { Err(Error::Refused) } else { Ok(()) }
    }

    #[inline]
    fn succeeded(&self, value: u64) -> u64 {
        if self.failures.load(Relaxed) != 0 {
            self.failures.store(0, Relaxed);
        }
        value
    }

    /// Returns how long to wait, or the error if the call should end.
    #[cold]
    fn failed(&self, error: Error, attempt: u32) -> Result<Duration, Error> {
        if error.is_transient() && attempt + 1 < ATTEMPTS {
            let ceiling = self.settings.cap.min(self.settings.base * (1 << attempt));
            return Ok(ceiling.mul_f64(rand::random()));
        }
        let until = self.born.elapsed() + self.settings.cool_down;
        self.open_until_ms.store(until.as_millis() as u64, Relaxed);
        self.failures.fetch_add(1, Relaxed);
        Err(error)
    }
}
