use resilient_tools::{Breaker, BreakerState, Kind, breaker, resilient};

use crate::{fail, kind, pause};

#[resilient(breaker = breaker)]
fn call(breaker: &Breaker, failure: Option<Kind>) -> anyhow::Result<()> {
    failure.map_or(Ok(()), fail)
}

/// Makes a call for each letter: `.` succeeds, `x` fails, and `n` is neutral.
fn after(breaker: &Breaker, calls: &str) -> BreakerState {
    for letter in calls.chars() {
        let failure = if letter == 'x' { Kind::ServerError } else { Kind::InvalidInput };
        let result = call(breaker, (letter != '.').then_some(failure));
        assert!(result.is_ok() || kind(result) == failure);
    }
    breaker.state()
}

#[test]
fn it_opens_when_the_share_of_a_full_window_has_failed() {
    let state = |calls| after(&breaker!("50% of 6/30s"), calls);
    assert_eq!(state("xxxxx"), BreakerState::Closed);
    assert_eq!(state("x.x.x."), BreakerState::Open);
    assert_eq!(state("x..x..x..x..x"), BreakerState::Closed);
    assert_eq!(state("....................xx"), BreakerState::Closed);
    assert_eq!(state("....................xxx"), BreakerState::Open);
    assert_eq!(state("....xnnnnnnxnnnnnnx"), BreakerState::Open);
}

#[tokio::test(start_paused = true)]
async fn the_probe_alone_decides_and_the_window_starts_afresh() {
    let breaker = breaker!("50% of 4/30s");
    assert_eq!(after(&breaker, "..xx"), BreakerState::Open);
    pause(30_000).await;
    assert_eq!(after(&breaker, "x"), BreakerState::Open);
    pause(30_000).await;
    assert_eq!(after(&breaker, ".xxx"), BreakerState::Closed);
    assert_eq!(after(&breaker, "."), BreakerState::Open);
}
