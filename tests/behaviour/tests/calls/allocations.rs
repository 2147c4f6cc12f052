use std::io;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use allocation_counter::measure;
use resilient_tools::{attempt, resilient};

#[resilient(retry = "backoff(0.1,10,full_jitter)", breaker = "3/30s")]
async fn double(number: u32) -> io::Result<u32> {
    tokio::task::yield_now().await;
    Ok(number * 2)
}

#[resilient(retry = "fixed(1ms)", breaker = "3/30s")]
fn blocking(blip: bool) -> io::Result<()> {
    match attempt::number() {
        Some(1) if blip => Err(io::ErrorKind::ConnectionReset.into()),
        _ => Ok(()),
    }
}

#[test]
fn a_healthy_async_call_allocates_nothing_even_the_first_time() {
    let mut context = Context::from_waker(Waker::noop());
    let allocations = measure(|| {
        let mut call = pin!(double(21));
        assert!(call.as_mut().poll(&mut context).is_pending());
        assert!(matches!(call.poll(&mut context), Poll::Ready(Ok(42))));
    });
    assert_eq!(allocations.count_total, 0);
}

#[test]
fn a_healthy_sync_call_allocates_nothing_even_after_a_blip() {
    assert_eq!(measure(|| blocking(false).unwrap()).count_total, 0);
    assert_ne!(measure(|| blocking(true).unwrap()).count_total, 0, "the counter counts");
    assert_eq!(measure(|| blocking(false).unwrap()).count_total, 0);
}
