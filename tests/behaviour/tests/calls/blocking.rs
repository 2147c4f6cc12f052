//! Sync tools really sleep, so their waits are tiny and only lower bounds are asserted.

use std::sync::Barrier;
use std::thread;

use anyhow::Result;
use behaviour_tests::{Service, kind, ms, throttled};
use resilient_tools::{Kind, attempt, resilient};

#[resilient(retry = "backoff(2ms, 4ms)", attempts = 4)]
fn tool(service: &Service) -> Result<()> {
    service.reach()
}

#[test]
fn a_sync_tool_waits_between_attempts_with_no_runtime() {
    let service = Service::down(Kind::Network);
    assert_eq!((kind(tool(&service)), service.count()), (Kind::Network, 4));
    assert!(service.now() >= 10);

    let service = Service::failing([throttled(20)]);
    tool(&service).unwrap();
    assert!(service.now() >= 20);
}

#[tokio::test(start_paused = true)]
async fn it_also_ends_inside_a_runtime_whose_clock_is_paused() {
    let service = Service::failing([Kind::Network; 3]);
    tool(&service).unwrap();
    assert_eq!(service.count(), 4);
}

#[test]
fn its_deadline_stops_retries_and_can_be_read() {
    #[resilient(retry = "fixed(1ms)", deadline = "30s")]
    fn limited(service: &Service) -> Result<()> {
        assert!(attempt::time_left().is_some_and(|left| left <= ms(30_000)));
        service.reach()
    }
    let service = Service::failing([Kind::Network.into(), throttled(40_000)]);
    assert_eq!((kind(limited(&service)), service.count()), (Kind::RateLimited, 2));
}

#[test]
fn its_deadline_does_not_throw_away_a_late_answer() {
    #[resilient(deadline = "50ms")]
    fn slow() -> Result<u8> {
        thread::sleep(attempt::time_left().unwrap() + ms(1));
        Ok(7)
    }
    assert_eq!(slow().unwrap(), 7);
}

#[test]
fn sync_calls_nest_without_multiplying() {
    #[resilient(retry = "fixed(1ms)")]
    fn outer(service: &Service) -> Result<()> {
        tool(service)
    }
    let service = Service::down(Kind::Network);
    outer(&service).unwrap_err();
    assert_eq!(service.count(), 4);
}

#[test]
fn failures_on_many_threads_all_count() {
    #[resilient(breaker = "8/1h")]
    fn shared(service: &Service, all: &Barrier) -> Result<()> {
        all.wait();
        service.reach()
    }
    let (service, all) = (Service::down(Kind::Network), Barrier::new(8));
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| assert_eq!(kind(shared(&service, &all)), Kind::Network));
        }
    });
    assert_eq!(kind(shared(&service, &Barrier::new(1))), Kind::CircuitOpen);
}

#[test]
fn a_sync_tool_that_is_already_cancelled_does_not_run() {
    #[resilient(cancel = std::future::ready(()))]
    fn tool(ran: &mut bool) -> Result<(), resilient_tools::Stop> {
        *ran = true;
        Ok(())
    }
    let mut ran = false;
    let kind = tool(&mut ran).err().map(|stop| stop.kind());
    assert_eq!((kind, ran), (Some(resilient_tools::Kind::Cancelled), false));
}
