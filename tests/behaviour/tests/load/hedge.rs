use std::sync::Mutex;

use resilient_tools::{
    Breaker, BreakerState, Concurrency, Fault, Kind, RetryBudget, attempt, breaker, concurrency,
    resilient, retry_budget,
};

use crate::{Service, fail, kind, ms, pause};

/// How long each attempt takes, and whether it succeeds. It answers with its number.
async fn play(service: &Service, script: &[(u64, bool)]) -> anyhow::Result<u32> {
    let (millis, succeeds) = script[service.reach() - 1];
    pause(millis).await;
    if succeeds { Ok(attempt::number().unwrap()) } else { fail(Kind::ServerError) }
}

#[resilient(hedge = "200ms")]
async fn hedged(service: &Service, script: &[(u64, bool)]) -> anyhow::Result<u32> {
    play(service, script).await
}

async fn race(script: &[(u64, bool)]) -> (Option<u32>, u64, Vec<u64>) {
    let service = Service::new();
    (hedged(&service, script).await.ok(), service.now(), service.requests())
}

#[tokio::test(start_paused = true)]
async fn the_first_success_wins() {
    assert_eq!(race(&[(199, true)]).await, (Some(1), 199, vec![0]));
    assert_eq!(race(&[(900, true), (50, true)]).await, (Some(2), 250, vec![0, 200]));
    assert_eq!(race(&[(300, true), (900, true)]).await, (Some(1), 300, vec![0, 200]));
}

#[tokio::test(start_paused = true)]
async fn a_failure_waits_for_the_other_attempt() {
    assert_eq!(race(&[(100, false)]).await, (None, 100, vec![0]));
    assert_eq!(race(&[(300, false), (500, true)]).await, (Some(2), 700, vec![0, 200]));
    assert_eq!(race(&[(900, true), (50, false)]).await, (Some(1), 900, vec![0, 200]));
    assert_eq!(race(&[(300, false), (500, false)]).await, (None, 700, vec![0, 200]));
}

#[tokio::test(start_paused = true)]
async fn the_loser_is_dropped_and_neutral() {
    static INNER: Breaker = breaker!("1/30s");

    #[resilient(breaker = INNER)]
    async fn inner(service: &Service, ended: &Mutex<u8>) -> anyhow::Result<u32> {
        let result = play(service, &[(900, false), (50, true)]).await;
        *ended.lock().unwrap() += 1;
        result
    }
    #[resilient(hedge = "200ms", breaker = INNER)]
    async fn tool(service: &Service, ended: &Mutex<u8>) -> anyhow::Result<u32> {
        inner(service, ended).await
    }
    let ended = Mutex::new(0);
    tool(&Service::new(), &ended).await.unwrap();
    pause(5000).await;
    assert_eq!((ended.into_inner().unwrap(), INNER.state()), (1, BreakerState::Closed));
}

#[tokio::test(start_paused = true)]
async fn both_attempts_send_one_key_and_each_has_its_own_timeout() {
    #[resilient(hedge = "200ms", timeout = "300ms", write, idempotent)]
    async fn tool(service: &Service, keys: &Mutex<Vec<String>>) -> anyhow::Result<u32> {
        pause(250).await;
        keys.lock().unwrap().extend(attempt::idempotency_key());
        play(service, &[(900, true), (40, true)]).await
    }
    let (service, keys) = (Service::new(), Mutex::default());
    assert_eq!((tool(&service, &keys).await.unwrap(), service.now()), (2, 490));
    let keys = keys.into_inner().unwrap();
    assert_eq!(keys[0], keys[1]);
}

#[tokio::test(start_paused = true)]
async fn a_hedge_is_one_of_the_attempts() {
    #[resilient(hedge = "200ms", retry = "fixed(1s)", attempts = 3)]
    async fn tool(service: &Service) -> anyhow::Result<u32> {
        play(service, &[(500, false); 3]).await
    }
    let service = Service::new();
    assert_eq!(kind(tool(&service).await), Kind::ServerError);
    assert_eq!(service.requests(), [0, 200, 1700]);
}

#[tokio::test(start_paused = true)]
async fn without_attempts_a_retried_tool_still_runs_five_times_at_most() {
    #[resilient(hedge = "200ms", retry = "fixed(1s)")]
    async fn tool(service: &Service) -> anyhow::Result<u32> {
        play(service, &[(500, false); 10]).await
    }
    let service = Service::new();
    assert_eq!(kind(tool(&service).await), Kind::ServerError);
    assert_eq!(service.requests().len(), 5);
}

#[tokio::test(start_paused = true)]
async fn a_hedge_never_queues_and_a_probe_has_none() {
    static ONE: Concurrency = concurrency!(1);
    #[resilient(hedge = "200ms", concurrency = ONE)]
    async fn crowded(service: &Service) -> anyhow::Result<u32> {
        play(service, &[(900, true)]).await
    }
    #[resilient(hedge = "200ms", rate_limit = "1/s")]
    async fn paced(service: &Service) -> anyhow::Result<u32> {
        play(service, &[(900, true)]).await
    }
    #[resilient(hedge = "200ms", breaker = "1/1s")]
    async fn probed(service: &Service) -> anyhow::Result<u32> {
        play(service, &[(1, false), (900, true)]).await
    }
    assert_eq!(crowded(&Service::new()).await.unwrap(), 1);
    assert_eq!(paced(&Service::new()).await.unwrap(), 1);
    let service = Service::new();
    probed(&service).await.unwrap_err();
    pause(1000).await;
    assert_eq!((probed(&service).await.unwrap(), service.requests().len()), (1, 2));
}

#[tokio::test(start_paused = true)]
async fn a_hedge_that_the_retry_budget_refuses_uses_no_turn() {
    #[resilient(hedge = "1s", rate_limit = "1/s", retry_budget = BUDGET)]
    async fn tool(service: &Service) -> anyhow::Result<u32> {
        play(service, &[(1500, true), (1, true)]).await
    }
    #[resilient(retry = "fixed(1ms)", attempts = 11, retry_budget = BUDGET)]
    async fn spend() -> anyhow::Result<()> {
        fail(Kind::Network)
    }
    static BUDGET: RetryBudget = retry_budget!("1%");

    spend().await.unwrap_err();
    let service = Service::new();
    tool(&service).await.unwrap();
    tool(&service).await.unwrap();
    assert_eq!(service.requests(), [0, 1500]);
}

#[tokio::test(start_paused = true)]
async fn the_earlier_failure_keeps_its_hint_and_a_security_kind_ends_the_race() {
    #[resilient(hedge = "200ms", breaker = "3/30s")]
    async fn tool(service: &Service, second: Fault) -> anyhow::Result<()> {
        if service.reach() == 2 {
            return fail(second);
        }
        pause(if service.requests().len() == 1 { 500 } else { 0 }).await;
        Ok(())
    }
    let (service, hint) =
        (Service::new(), Fault::new(Kind::RateLimited).with_retry_after(ms(3000)));
    tool(&service, hint).await.unwrap();
    tool(&service, hint).await.unwrap();
    assert_eq!(service.requests(), [0, 200, 3200]);

    let service = Service::new();
    let ended = kind(tool(&service, Kind::GoalHijacking.into()).await);
    assert_eq!((ended, service.now()), (Kind::GoalHijacking, 200));
}

#[tokio::test(start_paused = true)]
async fn a_hedge_takes_a_turn_that_is_free_and_waits_for_none() {
    #[resilient(hedge = "100ms", rate_limit = limit)]
    async fn tool(limit: &resilient_tools::RateLimit, service: &Service) -> anyhow::Result<u32> {
        play(service, &[(5000, true), (10, true)]).await
    }
    for (rule, winner) in [("1/s, burst 2", 2), ("1/m", 1)] {
        assert_eq!(tool(&rule.parse().unwrap(), &Service::new()).await.unwrap(), winner, "{rule}");
    }
}
