//! The runtime's own breaker and budget sources, compiled against loom's locks and atomics, under
//! every interleaving.

// The included files have parts that these tests do not use, and name the runtime's features.
#![allow(dead_code, unexpected_cfgs)]

mod breaker;
mod run;
mod sync;

#[path = "../../../../runtime/src/clock.rs"]
mod clock;

use resilient_tools::BreakerState;

mod keyed {
    pub trait Forgettable {
        fn is_at_rest(&self) -> bool;
    }
}

/// Runs two closures on two threads.
fn both<A: 'static, B>(one: impl FnOnce() -> A + 'static, other: impl FnOnce() -> B) -> (A, B) {
    let one = loom::thread::spawn(one);
    let other = other();
    (one.join().unwrap(), other)
}
