//! `timeout` and `deadline`.

use anyhow::Result;
use behaviour_tests::{Service, kind, pause, stop, throttled};
use resilient_tools::{Kind, resilient};

#[tokio::test(start_paused = true)]
async fn a_timeout_cuts_each_attempt_and_is_retried() {
    #[resilient(timeout = "1s", retry = "fixed(100ms)", attempts = 3)]
    async fn tool(service: &Service) -> Result<()> {
        service.reach_slowly(5000).await
    }
    let service = Service::healthy();
    let stop = stop(tool(&service).await);
    assert_eq!((stop.kind(), stop.tool()), (Kind::Timeout, "tool"));
    assert_eq!((service.requests(), service.now()), (vec![0, 1100, 2200], 3200));
}

#[tokio::test(start_paused = true)]
async fn a_timeout_spans_all_the_waits_of_an_attempt() {
    #[resilient(timeout = "1s")]
    async fn tool(waits: u32) -> Result<()> {
        for _ in 0..waits {
            pause(400).await;
        }
        Ok(())
    }
    tool(2).await.unwrap();
    assert_eq!(kind(tool(3).await), Kind::Timeout);
}

#[tokio::test(start_paused = true)]
async fn a_timeouts_clock_starts_when_the_attempt_first_waits() {
    #[resilient(timeout = "1s")]
    async fn tool(service: &Service) -> Result<()> {
        // Stands for work that takes 600 ms and never gives way.
        futures_util::FutureExt::now_or_never(tokio::time::advance(behaviour_tests::ms(600)));
        service.reach_slowly(5000).await
    }
    let service = Service::healthy();
    tool(&service).await.unwrap_err();
    assert_eq!((service.requests(), service.now()), (vec![600], 1600));
}

#[resilient(retry = "backoff(1s, 1m)", deadline = "5s")]
async fn within_five_seconds(service: &Service, takes: u64) -> Result<()> {
    service.reach_slowly(takes).await
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_would_pass_the_deadline_is_not_started() {
    let service = Service::down(Kind::Network);
    assert_eq!(kind(within_five_seconds(&service, 0).await), Kind::Network);
    assert_eq!((service.requests(), service.now()), (vec![0, 1000, 3000], 3000));
}

#[tokio::test(start_paused = true)]
async fn nor_is_the_wait_for_such_a_hint() {
    let service = Service::down(throttled(6000));
    assert_eq!(kind(within_five_seconds(&service, 0).await), Kind::RateLimited);
    assert_eq!(service.now(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_deadline_cuts_the_attempt_that_runs_into_it() {
    let service = Service::down(Kind::Network);
    assert_eq!(stop(within_five_seconds(&service, 3000).await).kind(), Kind::Timeout);
    assert_eq!((service.requests(), service.now()), (vec![0, 4000], 5000));
}

#[tokio::test(start_paused = true)]
async fn a_write_that_times_out_is_reported_as_of_unknown_outcome() {
    #[resilient(timeout = "1s", write)]
    async fn charge(service: &Service) -> Result<()> {
        service.reach_slowly(5000).await
    }
    let service = Service::healthy();
    let text = stop(charge(&service).await).to_string();
    assert!(text.contains("whether it took effect is unknown"), "{text}");
    assert_eq!(service.count(), 1);
}
