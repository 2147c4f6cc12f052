use std::cell::Cell;

use resilient_tools::testing::Sandbox;
use resilient_tools::{Fault, Kind, resilient};

use crate::{Error, kind, seconds};

#[resilient(retry = "fixed(1s)", attempts = 3, breaker = "2/30s", timeout = "10s")]
async fn search(bodies: &Cell<u32>) -> Result<u32, Error> {
    bodies.set(bodies.get() + 1);
    Ok(1)
}

#[resilient]
fn once() -> Result<u32, Error> {
    Ok(1)
}

#[resilient(retry = "fixed(1s)", unstoppable)]
fn plain() -> Result<u32, Error> {
    Ok(1)
}

#[tokio::test(start_paused = true)]
async fn a_fault_takes_the_bodys_place_is_retried_and_reaches_the_breaker() {
    let (sandbox, bodies) = (Sandbox::new(), Cell::new(0));
    sandbox.fail_next("search", 2, Kind::Overloaded);
    assert_eq!((search(&bodies).await, bodies.get()), (Ok(1), 1));

    sandbox.fail_next("search", u32::MAX, Kind::Network);
    for expected in [Kind::Network, Kind::Network, Kind::CircuitOpen] {
        assert_eq!(kind(search(&bodies).await), Err(expected));
    }
    assert_eq!((sandbox.attempts("search"), bodies.get()), (9, 1));

    sandbox.heal("search");
    sandbox.advance(seconds(30));
    assert_eq!(search(&bodies).await, Ok(1));
}

#[tokio::test(start_paused = true)]
async fn faults_take_turns_and_keep_their_hints() {
    let (sandbox, bodies) = (Sandbox::new(), Cell::new(0));
    sandbox.fail_next("search", 1, Fault::new(Kind::RateLimited).with_retry_after(seconds(7)));
    sandbox.fail_next("search", 1, Kind::Auth);
    sandbox.fail_next("search", 1, Fault::new(Kind::Network).without_retry());
    assert_eq!(kind(search(&bodies).await), Err(Kind::Auth));
    assert_eq!(kind(search(&bodies).await), Err(Kind::Network));
    assert_eq!(sandbox.waits("search"), [seconds(7)]);
}

#[test]
fn any_error_type_that_can_be_stopped_can_be_failed() {
    #[resilient(retry = "fixed(1s)", attempts = 2)]
    fn text() -> Result<u32, String> {
        Ok(1)
    }
    fn stopped(_: resilient_tools::Stop) -> Result<u32, std::fmt::Error> {
        Err(std::fmt::Error)
    }
    #[resilient(retry = "fixed(1s)", attempts = 2, classify = any, on_stop = stopped)]
    fn foreign() -> Result<u32, std::fmt::Error> {
        Ok(1)
    }
    let sandbox = Sandbox::new();
    sandbox.fail_at_rate("*", 1.0, Kind::Conflict, 0);
    assert_eq!(text().unwrap_err(), "`text` failed with an injected `conflict`.");
    assert_eq!((foreign(), plain()), (Err(std::fmt::Error), Ok(1)));
    assert_eq!(sandbox.attempts("*"), 5);
}

#[tokio::test(start_paused = true)]
async fn latency_counts_towards_the_timeout() {
    let (sandbox, bodies) = (Sandbox::new(), Cell::new(0));
    sandbox.delay("search", seconds(6));
    assert_eq!((search(&bodies).await, sandbox.elapsed()), (Ok(1), seconds(6)));
    sandbox.delay("search", seconds(6));
    assert_eq!(kind(search(&bodies).await), Err(Kind::Timeout));
    assert_eq!((bodies.get(), sandbox.elapsed()), (1, seconds(6 + 32)));
}

#[tokio::test(start_paused = true)]
async fn hedged_attempts_each_have_their_own_fault() {
    #[resilient(hedge = "1s")]
    async fn hedged() -> Result<u32, Error> {
        Ok(1)
    }
    let sandbox = Sandbox::new();
    sandbox.delay("hedged", seconds(5));
    sandbox.fail_next("hedged", 1, Kind::Network);
    assert_eq!((hedged().await, sandbox.elapsed()), (Ok(1), seconds(6)));
}

#[test]
fn a_sync_tools_latency_is_virtual() {
    let sandbox = Sandbox::new();
    sandbox.delay("plain", seconds(3600));
    assert_eq!((plain(), sandbox.elapsed().as_secs() / 3600), (Ok(1), 1));
}

#[test]
fn a_seed_fails_the_same_attempts() {
    let failures = |seed| {
        let sandbox = Sandbox::new();
        sandbox.fail_at_rate("once", 0.3, Kind::Timeout, seed);
        (0..2000).filter(|_| once().is_err()).collect::<Vec<_>>()
    };
    assert_eq!(failures(7), failures(7));
    assert_ne!(failures(7), failures(8));
    assert!((520..680).contains(&failures(7).len()));
}

#[test]
#[should_panic = "nothing was injected into `onec`, because no attempt of it followed; did you mean `once`?"]
fn a_slip_in_a_name_fails_the_test() {
    let sandbox = Sandbox::new();
    sandbox.fail_next("onec", 1, Kind::Timeout);
    once().unwrap();
}

#[test]
#[should_panic = "`plain`, because it is `unstoppable`"]
fn so_does_a_fault_for_an_unstoppable_tool() {
    let sandbox = Sandbox::new();
    sandbox.fail_next("plain", 1, Kind::Timeout);
    plain().unwrap();
}
