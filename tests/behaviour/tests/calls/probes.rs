//! A breaker after its cool-down.

use std::panic::AssertUnwindSafe;

use anyhow::Result;
use behaviour_tests::{Service, kind, ms, pause, stop};
use futures_util::FutureExt;
use futures_util::future::join_all;
use resilient_tools::{Breaker, BreakerState, Kind, breaker, resilient};
use tokio::time::timeout;

#[resilient(breaker = breaker, retry = "fixed(1s)")]
async fn tool(breaker: &Breaker, service: &Service, takes: u64) -> Result<()> {
    service.reach_slowly(takes).await
}

async fn cooled_down() -> Breaker {
    let breaker = breaker!("3/30s");
    for _ in 0..3 {
        breaker.admit().unwrap().failed(Kind::Network);
    }
    pause(30_000).await;
    breaker
}

async fn assert_a_probe_closes(breaker: &Breaker) {
    assert_eq!(breaker.state(), BreakerState::HalfOpen);
    tool(breaker, &Service::healthy(), 0).await.unwrap();
    assert_eq!(breaker.state(), BreakerState::Closed);
}

#[tokio::test(start_paused = true)]
async fn one_of_fifty_callers_probes_and_its_failure_starts_a_full_cool_down() {
    let (breaker, service) = (cooled_down().await, Service::down(Kind::Network));
    let results = join_all((0..50).map(|_| tool(&breaker, &service, 4000))).await;
    let refused = results.into_iter().map(kind).filter(|&kind| kind == Kind::CircuitOpen);
    assert_eq!((refused.count(), service.count()), (49, 1));
    assert_eq!(stop(tool(&breaker, &service, 0).await).retry_after(), Some(ms(30_000)));
}

#[tokio::test(start_paused = true)]
async fn after_a_recovery_the_count_starts_from_nothing() {
    let breaker = cooled_down().await;
    assert_a_probe_closes(&breaker).await;
    for _ in 0..2 {
        tool(&breaker, &Service::down(Kind::Network), 0).await.unwrap_err();
    }
    assert_eq!(breaker.state(), BreakerState::Closed);
}

#[tokio::test(start_paused = true)]
async fn a_dropped_probe_frees_its_slot() {
    let breaker = cooled_down().await;
    timeout(ms(1), tool(&breaker, &Service::healthy(), 1000)).await.unwrap_err();
    assert_a_probe_closes(&breaker).await;
}

#[tokio::test(start_paused = true)]
async fn a_neutral_probe_frees_its_slot() {
    let breaker = cooled_down().await;
    tool(&breaker, &Service::down(Kind::InvalidInput), 0).await.unwrap_err();
    assert_a_probe_closes(&breaker).await;
}

#[tokio::test(start_paused = true)]
async fn a_probe_that_panics_frees_its_slot() {
    #[resilient(breaker = breaker)]
    fn broken(breaker: &Breaker) -> Result<()> {
        panic!("a bug in the tool")
    }
    let breaker = cooled_down().await;
    std::panic::catch_unwind(AssertUnwindSafe(|| broken(&breaker))).unwrap_err();
    assert_eq!(resilient_tools::attempt::number(), None);
    assert_a_probe_closes(&breaker).await;
}

#[tokio::test(start_paused = true)]
async fn a_probe_that_hangs_loses_its_slot_after_another_cool_down() {
    let (breaker, service) = (cooled_down().await, Service::healthy());
    let mut hanging = Box::pin(tool(&breaker, &service, 86_400_000));
    assert!(hanging.as_mut().now_or_never().is_none());
    pause(29_999).await;
    assert_eq!(kind(tool(&breaker, &service, 0).await), Kind::CircuitOpen);
    pause(1).await;
    assert_a_probe_closes(&breaker).await;
}

#[tokio::test(start_paused = true)]
async fn a_probe_that_lost_its_slot_still_closes_a_half_open_breaker() {
    // Every answer takes longer than the cool-down, so each probe is overtaken by the next.
    let (breaker, service) = (cooled_down().await, Service::healthy());
    let mut second = Box::pin(async {
        pause(31_000).await;
        tool(&breaker, &service, 40_000).await
    });
    tokio::select! {
        first = tool(&breaker, &service, 40_000) => first.unwrap(),
        _ = &mut second => unreachable!(),
    }
    assert_eq!((service.count(), breaker.state()), (2, BreakerState::Closed));
}

#[tokio::test(start_paused = true)]
async fn but_not_one_that_a_later_probe_has_opened() {
    let (breaker, service) = (cooled_down().await, Service::healthy());
    let (first, _) = tokio::join!(tool(&breaker, &service, 40_000), async {
        pause(31_000).await;
        tool(&breaker, &Service::down(Kind::Network), 0).await
    });
    first.unwrap();
    assert_eq!(breaker.state(), BreakerState::Open);
}

#[tokio::test(start_paused = true)]
async fn a_probe_that_lost_its_slot_neither_frees_the_next_ones_nor_opens_the_breaker() {
    for ending in [Kind::InvalidInput, Kind::Network] {
        let breaker = cooled_down().await;
        let overtaken = breaker.admit().unwrap();
        pause(30_000).await;
        let probe = breaker.admit().unwrap();
        overtaken.failed(ending);
        assert_eq!(breaker.state(), BreakerState::HalfOpen, "{ending}");
        assert_eq!(breaker.admit().unwrap_err().kind(), Kind::CircuitOpen, "{ending}");
        probe.succeeded();
        assert_eq!(breaker.state(), BreakerState::Closed, "{ending}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_probe_keeps_its_slot_while_it_waits_for_its_turn() {
    #[resilient(breaker = breaker, rate_limit = "1/m")]
    async fn paced(breaker: &Breaker, service: &Service) -> Result<()> {
        service.reach()
    }
    let (breaker, service) = (breaker!("1/50s"), Service::failing([Kind::Network]));
    paced(&breaker, &service).await.unwrap_err();
    pause(50_000).await;
    paced(&breaker, &service).await.unwrap();
    assert_eq!((service.requests(), breaker.state()), (vec![0, 60_000], BreakerState::Closed));
}

#[tokio::test(start_paused = true)]
async fn a_probe_that_outlasts_the_cool_down_still_has_one_attempt() {
    let (breaker, service) = (cooled_down().await, Service::down(Kind::Network));
    assert_eq!(kind(tool(&breaker, &service, 40_000).await), Kind::Network);
    assert_eq!((service.count(), breaker.state()), (1, BreakerState::Open));
}
