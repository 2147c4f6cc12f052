//! The work that every contender wraps, and our attribute around it.

use std::future::poll_fn;
use std::hint::black_box;
use std::task::Poll;

use benches::{Answer, Error};
use resilient_tools::{policy, resilient};

/// The one input on which the work fails.
pub const FAILING: u64 = u64::MAX;

/// Out of line, so that no contender's failure path can be optimised away.
#[inline(never)]
pub fn work(input: u64) -> Answer {
    if black_box(input) == FAILING { Err(Error::Down) } else { Ok(input + 1) }
}

pub async fn ready(input: u64) -> Answer {
    work(input)
}

/// Goes back to the scheduler once, as real I/O does.
pub async fn pending_once(input: u64) -> Answer {
    let mut polled = false;
    poll_fn(|context| {
        if std::mem::replace(&mut polled, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
    work(input)
}

/// [`retry`] without its attribute.
pub async fn bare(input: u64) -> Answer {
    ready(input).await
}

#[resilient(retry = "backoff(0.1,10,full_jitter)", breaker = "3/30s")]
pub async fn retry(input: u64) -> Answer {
    ready(input).await
}

#[resilient(retry = "backoff(0.1,10,full_jitter)", breaker = "3/30s")]
pub fn blocking(input: u64) -> Answer {
    work(input)
}

#[resilient(retry = "backoff(0.1,10,full_jitter)", breaker = "3/30s", timeout = "10s")]
pub async fn timeout_ready(input: u64) -> Answer {
    ready(input).await
}

#[resilient(retry = "backoff(0.1,10,full_jitter)", breaker = "3/30s", timeout = "10s")]
pub async fn search(input: u64) -> Answer {
    pending_once(input).await
}

#[resilient(retry = "backoff(1ms,10ms,full_jitter)", breaker = "3/1h")]
pub async fn refusing(input: u64) -> Answer {
    ready(input).await
}

policy! {
    Table {
        rate_limited => backoff(5s, 60s, full_jitter) 2 times then handoff,
        transient    => backoff(0.1s, 10s, full_jitter) 4 times,
        not_found    => skip,
        auth         => handoff,
        _            => fail,
    }
}

#[resilient(policy = Table, breaker = "3/30s")]
pub async fn table(input: u64) -> Answer {
    ready(input).await
}

#[resilient(loop_guard = 3)]
pub async fn guarded(query: &str, input: u64) -> Answer {
    black_box(query);
    ready(input).await
}

#[resilient(retry = "backoff(0.1,10,full_jitter)", breaker = "3/30s", loop_guard = 3)]
pub async fn headline(query: &str, input: u64) -> Answer {
    black_box(query);
    ready(input).await
}
