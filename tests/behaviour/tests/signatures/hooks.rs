use std::error::Error;
use std::future::pending;
use std::time::Duration;

use resilient_tools::{Chain, Fault, Kind, Stop, attempt, policy, resilient};

use crate::{blip, send, slow_blip};

type Local<T> = Result<T, Box<dyn Error>>;

policy! {
    Everything {
        context_overflow => reduce_context then switch_model,
        transient => fixed(1ms) 1 times then fallback,
        _ => fail,
    }
}

static MODELS: Chain<&str> = Chain::fixed(&["small", "large"]);

fn answer(model: &str, words: &[u8]) -> Local<String> {
    match (model, words.len()) {
        ("large", 1) => Ok(model.into()),
        _ => Err(Fault::new(Kind::ContextOverflow).because("too long").into()),
    }
}

fn not_empty<T: AsRef<[u8]>>(value: &mut T) -> Local<()> {
    if value.as_ref().is_empty() { Err("empty".into()) } else { Ok(()) }
}

fn shrink(words: &mut Vec<u8>) -> bool {
    words.len() > 1 && words.pop().is_some()
}

fn cached(_: Vec<u8>, error: Box<dyn Error>) -> Local<String> {
    Err(error)
}

fn stopped(stop: Stop) -> Local<String> {
    Err(stop.into())
}

#[tokio::test(start_paused = true)]
async fn sync_hooks_leave_a_future_send() {
    #[resilient(
        policy = Everything, models(model = MODELS), before(words = not_empty), after = not_empty,
        reduce_context(words = shrink), fallback = cached, on_stop = stopped,
        loop_guard = "3, same_result", cancel = pending::<()>(), key = words.len(),
        rate_limit = "100/s", concurrency = 2, retry_budget = "20%", max_calls = 9, deadline = "1m",
    )]
    async fn tool(words: Vec<u8>) -> Local<String> {
        tokio::task::yield_now().await;
        answer(model, &words)
    }
    assert_eq!(send(tool(vec![1, 2, 3])).await.unwrap(), "large");
    assert_eq!(send(tool(Vec::new())).await.unwrap_err().to_string(), "empty");
}

#[test]
fn a_sync_tool_takes_the_same_hooks() {
    #[resilient(
        policy = Everything, models(model = ["small", "large"]), before(words = not_empty),
        after = not_empty, reduce_context(words = shrink), fallback = cached, on_stop = stopped,
        cancel = pending::<()>(), rate_limit = "1000/s", concurrency = 2,
    )]
    fn tool(words: Vec<u8>) -> Local<String> {
        answer(model, &words)
    }
    assert_eq!(tool(vec![1, 2, 3]).unwrap(), "large");
}

#[tokio::test(start_paused = true)]
async fn hooks_of_an_async_tool_may_be_async() {
    async fn mark(text: &mut String) -> anyhow::Result<()> {
        tokio::task::yield_now().await;
        text.push('!');
        Ok(())
    }
    async fn trim(text: &mut String) -> bool {
        tokio::task::yield_now().await;
        text.pop().is_some()
    }
    async fn spare(_: &str, text: String, _: anyhow::Error) -> anyhow::Result<String> {
        tokio::task::yield_now().await;
        Ok(format!("spare {text}"))
    }
    async fn refused(stop: Stop) -> anyhow::Result<String> {
        tokio::task::yield_now().await;
        Ok(stop.kind().to_string())
    }

    #[resilient(
        policy = Everything, models(model = vec!["only".to_owned()]), before(text = mark),
        after = mark, reduce_context(text = trim), fallback = spare, on_stop = refused,
        loop_guard = 2,
    )]
    async fn tool(model: &str, text: String) -> anyhow::Result<String> {
        tokio::task::yield_now().await;
        anyhow::ensure!(!text.starts_with("down"), "connection refused");
        anyhow::ensure!(text.len() < 3, Fault::new(Kind::ContextOverflow).because("too long"));
        Ok(format!("{model} {text}"))
    }
    assert_eq!(send(tool("", "abc".into())).await.unwrap(), "only ab!");
    assert_eq!(send(tool("", "down".into())).await.unwrap(), "spare down!");
    assert_eq!(send(tool("", "down".into())).await.unwrap(), "loop_detected");
}

#[tokio::test(start_paused = true)]
async fn a_hedged_method_gets_its_arguments_twice() {
    struct Client(u8);
    impl Client {
        #[resilient(hedge = "10ms", retry = "fixed(1s)", models(model = ["a"]))]
        async fn tool(&self, model: String, text: String, tail: &str, count: u8) -> Local<String> {
            if attempt::number() == Some(1) {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            Ok(format!("{model}{text}{tail}{}{:?}", count + self.0, attempt::number()))
        }
    }
    let answer = send(Client(1).tool(String::new(), "b".into(), "c", 1)).await;
    assert_eq!(answer.unwrap(), "abc2Some(2)");
}

#[tokio::test(start_paused = true)]
async fn a_foreign_error_needs_only_classify_and_unstoppable() {
    #[derive(Debug)]
    struct Foreign;
    fn kind(_: &Foreign) -> Kind {
        Kind::Network
    }

    #[resilient(retry = "fixed(1s)", classify = kind, unstoppable)]
    async fn tool() -> Result<u8, Foreign> {
        slow_blip().await.map(|()| 1).map_err(|_| Foreign)
    }
    #[resilient(retry = "fixed(1ms)", classify = any, unstoppable)]
    fn sync_tool() -> Result<u8, Foreign> {
        blip().map(|()| 2).map_err(|_| Foreign)
    }
    assert_eq!((send(tool()).await.unwrap(), sync_tool().unwrap()), (1, 2));
}
