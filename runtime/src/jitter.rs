//! The randomness in waits.

use std::cell::RefCell;
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

thread_local! {
    static SEEDED: RefCell<Option<Xoshiro256PlusPlus>> = const { RefCell::new(None) };
}

/// Makes the jitter that is drawn on this thread from now on repeatable, for tests.
///
/// Under `#[tokio::test]` that covers every task of the test. Do not call it in production:
/// callers with one seed come back together, which is what jitter is there to prevent.
pub fn seed_jitter(seed: u64) {
    SEEDED.set(Some(Xoshiro256PlusPlus::seed_from_u64(seed)));
}

/// A uniform draw from `shortest` to `longest`.
pub(crate) fn between(shortest: Duration, longest: Duration) -> Duration {
    if longest <= shortest {
        return shortest;
    }
    SEEDED.with_borrow_mut(|seeded| match seeded {
        Some(seeded) => seeded.random_range(shortest..=longest),
        None => rand::random_range(shortest..=longest),
    })
}
