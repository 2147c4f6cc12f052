use resilient_tools::{GiveUp, Kind, Observer, RetryBudget, Run, What, resilient, retry_budget};

use crate::{Service, fail, kind, pause};

fn answer(service: &Service, up: bool) -> anyhow::Result<()> {
    service.reach();
    if up { Ok(()) } else { fail(Kind::ServerError) }
}

#[tokio::test(start_paused = true)]
async fn the_budget_ends_retries_long_before_the_attempts_do() {
    #[resilient(retry = "fixed(1ms)", attempts = 1000, retry_budget = "20%")]
    async fn tool(service: &Service) -> anyhow::Result<()> {
        answer(service, false)
    }
    let (observer, mut events) = Observer::channel();
    let (service, run) = (Service::new(), Run::builder().observer(&observer).build());
    assert_eq!(kind(run.scope(tool(&service)).await), Kind::ServerError);
    assert_eq!(service.requests().len(), 11);
    assert_eq!(events.drain().last().unwrap().what(), &What::GaveUp(GiveUp::RetryBudget));
}

#[tokio::test(start_paused = true)]
async fn one_caller_failing_in_sequence_retries_a_fifth_of_its_calls() {
    #[resilient(retry = "fixed(1ms)", retry_budget = "20%")]
    async fn tool(service: &Service) -> anyhow::Result<()> {
        answer(service, false)
    }
    let service = Service::new();
    for _ in 0..1000 {
        tool(&service).await.unwrap_err();
    }
    assert_eq!(service.requests().len(), 1200);
}

#[tokio::test(start_paused = true)]
async fn successes_and_time_each_refill_a_shared_budget() {
    static BUDGET: RetryBudget = retry_budget!("10%");

    #[resilient(retry = "fixed(1ms)", attempts = 100, retry_budget = BUDGET)]
    async fn tool(service: &Service) -> anyhow::Result<()> {
        answer(service, false)
    }
    #[resilient(retry = "fixed(1ms)", retry_budget = BUDGET)]
    async fn healthy(service: &Service) -> anyhow::Result<()> {
        answer(service, true)
    }
    async fn retries() -> usize {
        let service = Service::new();
        tool(&service).await.unwrap_err();
        service.requests().len() - 1
    }
    assert_eq!((retries().await, retries().await), (10, 0));
    for _ in 0..127 {
        healthy(&Service::new()).await.unwrap();
    }
    assert_eq!(retries().await, 3);
    pause(10_000).await;
    assert_eq!(retries().await, 10);
}
