//! `reduce_context`.

use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::Result;
use resilient_tools::policies::Llm;
use resilient_tools::{Breaker, Classifiable, Kind, breaker, resilient};

use crate::Provider;

fn drop_oldest(messages: &mut Vec<u8>) -> bool {
    let freed = messages.len() > 1;
    messages.drain(..usize::from(freed));
    freed
}

#[resilient(policy = Llm, reduce_context(messages = drop_oldest))]
async fn complete(provider: &Provider, messages: Vec<u8>) -> Result<Vec<u8>> {
    provider.ask("a", messages.len())?;
    Ok(messages)
}

#[tokio::test(start_paused = true)]
async fn each_attempt_gets_what_was_left_by_the_last_reduction() {
    let provider = Provider::failing(Kind::ContextOverflow, |request| request.messages > 2);
    assert_eq!(complete(&provider, vec![1, 2, 3, 4]).await.unwrap(), [3, 4]);
    assert_eq!(provider.seen(|it| (it.messages, it.second)), [(4, 0), (3, 0), (2, 0)]);
}

#[tokio::test(start_paused = true)]
async fn endless_overflow_is_an_error_after_three_reductions() {
    let provider = Provider::failing(Kind::ContextOverflow, |_| true);
    let error = complete(&provider, vec![0; 9]).await.unwrap_err();
    assert_eq!(error.fault().kind(), Kind::ContextOverflow);
    assert_eq!(provider.seen(|it| it.messages), [9, 8, 7, 6]);
}

#[tokio::test(start_paused = true)]
async fn freeing_nothing_spends_the_step_at_once() {
    static ASKED: AtomicU32 = AtomicU32::new(0);
    async fn keep_all(_: &mut String) -> bool {
        ASKED.fetch_add(1, Ordering::Relaxed);
        false
    }
    #[resilient(policy = Llm, reduce_context(prompt = keep_all))]
    async fn complete(provider: &Provider, prompt: String) -> Result<String> {
        provider.ask("a", prompt.len())
    }
    let provider = Provider::failing(Kind::ContextOverflow, |_| true);
    assert_eq!(complete(&provider, "long".into()).await.unwrap_err().to_string(), "a");
    assert_eq!((provider.models(), ASKED.load(Ordering::Relaxed)), ("a".into(), 1));
}

#[tokio::test(start_paused = true)]
async fn with_nothing_left_to_drop_a_larger_model_is_tried() {
    #[resilient(policy = Llm, models(model = ["s", "L"]), reduce_context(messages = drop_oldest))]
    async fn complete(provider: &Provider, model: &str, messages: Vec<u8>) -> Result<String> {
        provider.ask(model, messages.len())
    }
    let provider = Provider::failing(Kind::ContextOverflow, |request| request.model == "s");
    assert_eq!(complete(&provider, "", vec![1, 2]).await.unwrap(), "L");
    assert_eq!((provider.models(), provider.seen(|it| it.messages)), ("ssL".into(), vec![2, 1, 1]));
}

#[tokio::test(start_paused = true)]
async fn other_faults_leave_the_context_whole() {
    let throttled = resilient_tools::Fault::from_http(429, [("", ""); 0], "Too many tokens");
    let provider = Provider::new(move |request| (request.number < 2).then_some(throttled));
    assert_eq!(complete(&provider, vec![1, 2, 3]).await.unwrap(), [1, 2, 3]);
    assert_eq!(provider.seen(|it| it.messages), [3, 3, 3]);
}

#[test]
fn what_a_failed_attempt_did_to_its_copy_is_not_kept() {
    #[resilient(policy = Llm, reduce_context(messages = drop_oldest))]
    fn complete(mut messages: Vec<u8>) -> Result<Vec<u8>, Kind> {
        messages.push(0);
        if messages.len() > 3 { Err(Kind::ContextOverflow) } else { Ok(messages) }
    }
    assert_eq!(complete(vec![1, 2, 3]), Ok(vec![2, 3, 0]));
}

#[tokio::test(start_paused = true)]
async fn freeing_nothing_leaves_the_other_rows_their_retries() {
    resilient_tools::policy! {
        Both {
            transient        => fixed(1s) 2 times,
            context_overflow => reduce_context then fixed(5s) 1 time anyway,
            _                => fail,
        }
    }
    #[resilient(policy = Both, reduce_context(messages = drop_oldest))]
    async fn complete(provider: &Provider, messages: Vec<u8>) -> Result<String> {
        provider.ask("a", messages.len())
    }
    let script = [Kind::Network, Kind::ContextOverflow, Kind::Network];
    let provider = Provider::new(move |it| script.get(it.number).map(|&kind| kind.into()));
    complete(&provider, vec![1]).await.unwrap();
    assert_eq!(provider.seen(|it| it.second), [0, 1, 6, 7]);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_shrunk_for_a_request_that_the_breaker_would_refuse() {
    #[resilient(policy = Llm, breaker = breaker, reduce_context(messages = drop_oldest))]
    async fn complete(breaker: &Breaker, provider: &Provider, messages: Vec<u8>) -> Result<String> {
        breaker.force_open();
        provider.ask("a", messages.len())
    }
    let provider = Provider::failing(Kind::ContextOverflow, |_| true);
    let error = complete(&breaker!("3/30s"), &provider, vec![1, 2]).await.unwrap_err();
    assert_eq!((error.fault().kind(), provider.models()), (Kind::ContextOverflow, "a".into()));
}
