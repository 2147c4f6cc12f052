//! What a body can learn about the attempt that it runs in.
//!
//! These functions answer for the innermost `#[resilient]` call whose body is running. Outside
//! any body, and in a task that a body spawned, they return `None`.
//!
//! ```
//! use resilient_tools::{attempt, resilient};
//!
//! #[resilient(retry = "fixed(1ms)", write, idempotent)]
//! fn charge(keys: &mut Vec<String>) -> Result<(), String> {
//!     keys.extend(attempt::idempotency_key());
//!     if attempt::number() == Some(1) { Err("connection reset".into()) } else { Ok(()) }
//! }
//!
//! let mut keys = Vec::new();
//! charge(&mut keys).unwrap();
//! assert_eq!(keys[0], keys[1]);
//! ```

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::clock::Time;
use crate::frame::{Frame, STABLE_KEY};
use crate::keyed::Key;

/// The attempt's number, from 1. It goes on counting across models.
#[must_use]
pub fn number() -> Option<u32> {
    Some(Frame::current().attempt).filter(|&number| number > 0)
}

/// The time until the attempt's `timeout`, its call's `deadline` or that of an outer call,
/// whichever comes first; `None` if there is none.
#[must_use]
pub fn time_left() -> Option<Duration> {
    let limit = Frame::update(Frame::start_clock);
    (limit != Time::NEVER).then(|| limit.since(Time::now()))
}

/// A key that is the same for all attempts of this call and differs between calls, in the form of
/// a UUID. In a plan's step it is also the same after a restart.
#[must_use]
pub fn idempotency_key() -> Option<String> {
    static PROCESS: LazyLock<u128> = LazyLock::new(rand::random);

    number()?;
    let (serial, stable) = Frame::update(|frame| (serial(frame), frame.has(STABLE_KEY)));
    let Key(bits) = Key::of(&(serial, if stable { 0 } else { *PROCESS }));
    // The version and variant bits of a random UUID, which some services check.
    let bits = bits & !(0xf << 76 | 0x3 << 62) | 0x4 << 76 | 0x2 << 62;
    let hex = format!("{bits:032x}");
    Some([&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"))
}

/// The number that the frame's key is made from, which is drawn when it is first needed.
pub(crate) fn serial(frame: &mut Frame) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    if frame.key == 0 {
        frame.key = NEXT.fetch_add(1, Ordering::Relaxed);
    }
    frame.key
}
