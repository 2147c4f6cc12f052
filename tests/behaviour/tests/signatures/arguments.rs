use std::cell::Cell;
use std::fmt::Display;
use std::io;
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use resilient_tools::{Breaker, breaker, resilient};
use serde::Serialize;
use tokio::time::Instant;

use crate::{blip, send, slow_blip};

#[derive(Clone, Serialize)]
struct Query {
    text: String,
    page: u32,
}

#[derive(Clone, Serialize)]
struct Parameters<T>(T);

fn query(text: &str, page: u32) -> Parameters<Query> {
    Parameters(Query { text: text.into(), page })
}

#[tokio::test(start_paused = true)]
async fn each_attempt_gets_a_fresh_copy_of_an_owned_argument() {
    #[resilient(retry = "fixed(1s)", breaker = "3/30s", loop_guard = 3)]
    async fn tool(mut words: Vec<String>, last: String, mut count: u8) -> io::Result<String> {
        words.push(last);
        count += 1;
        slow_blip().await?;
        Ok(format!("{} {count}", words.join(" ")))
    }
    assert_eq!(send(tool(vec!["a".into()], "b".into(), 0)).await.unwrap(), "a b 1");
}

#[tokio::test(start_paused = true)]
async fn changes_through_a_mutable_reference_persist() {
    fn take<T>(_: T) {}

    #[resilient(retry = "fixed(1s)")]
    async fn tool(log: &mut Vec<u8>, mut text: &str) -> io::Result<usize> {
        log.push(1);
        take(log);
        text = &text[1..];
        slow_blip().await?;
        Ok(text.len())
    }
    let mut log = Vec::new();
    assert_eq!(send(tool(&mut log, "abc")).await.unwrap(), 2);
    assert_eq!(log, [1, 1]);
}

#[test]
fn patterns_are_cloned_and_compared_whole() {
    #[resilient(retry = "fixed(1ms)", loop_guard = 2)]
    fn tool(
        Parameters(Query { mut text, .. }): Parameters<Query>,
        &(a, b): &(u64, u64),
        _: bool,
        _unused: u8,
    ) -> io::Result<String> {
        text.push('!');
        blip()?;
        Ok(format!("{text}{}", a + b))
    }
    assert_eq!(tool(query("x", 1), &(1, 2), true, 0).unwrap(), "x!3");
    assert!(tool(query("x", 2), &(1, 2), true, 0).is_ok());
    assert!(tool(query("x", 2), &(1, 2), false, 0).is_ok());
    assert!(tool(query("x", 2), &(1, 2), false, 0).is_err());
}

#[test]
fn options_can_name_the_parts_of_a_pattern() {
    fn shout(text: &mut str) -> io::Result<()> {
        text.make_ascii_uppercase();
        if text.is_empty() { Err(io::ErrorKind::InvalidInput.into()) } else { Ok(()) }
    }

    #[resilient(loop_guard = 2, ignore(page), key = text, before(text = shout))]
    fn tool(Parameters(Query { text, page }): Parameters<Query>) -> io::Result<String> {
        Ok(format!("{text}{page}"))
    }
    assert_eq!(tool(query("x", 1)).unwrap(), "X1");
    assert!(tool(query("x", 2)).is_err());
    assert_eq!(tool(query("y", 2)).unwrap(), "Y2");
}

#[tokio::test(start_paused = true)]
async fn a_lent_argument_need_not_be_clone() {
    struct Connection(u32);

    #[resilient(retry = "fixed(1s)", borrow(connection, other))]
    async fn tool(mut connection: Connection, other: Connection) -> io::Result<u32> {
        connection.0 += other.0;
        slow_blip().await?;
        Ok(connection.0)
    }
    assert_eq!(send(tool(Connection(0), Connection(5))).await.unwrap(), 10);
}

#[tokio::test]
async fn a_call_that_runs_once_may_consume_anything() {
    struct Token(u8);
    fn spend(Token(value): Token) -> u8 {
        value
    }

    #[resilient(breaker = "3/30s", timeout = "1s")]
    async fn tool(token: Token, (other, mut extra): (Token, u8)) -> io::Result<u8> {
        tokio::task::yield_now().await;
        extra += 1;
        Ok(spend(token) + spend(other) + extra)
    }
    assert_eq!(tool(Token(1), (Token(2), 3)).await.unwrap(), 7);
}

#[tokio::test(start_paused = true)]
async fn generics_and_parameter_attributes_are_kept() {
    #[resilient(retry = "fixed(1s)", loop_guard = 3, ignore(suffix))]
    async fn tool<T, const N: usize>(
        items: &[T; N],
        suffix: impl Display + Clone,
        #[cfg(any())] absent: NoSuchType,
        #[allow(non_snake_case)] _Loud: u8,
    ) -> io::Result<String>
    where
        T: Display,
        [T; N]: Serialize,
    {
        slow_blip().await?;
        Ok(format!("{}{suffix}", items[N - 1]))
    }
    assert_eq!(send(tool(&[1, 2], '!', 0)).await.unwrap(), "2!");
}

#[tokio::test(start_paused = true)]
async fn a_local_future_compiles() {
    #[resilient(retry = "fixed(1s)")]
    async fn tool(shared: Rc<u8>) -> io::Result<Rc<u8>> {
        slow_blip().await?;
        Ok(shared)
    }
    assert_eq!(*tool(Rc::new(4)).await.unwrap(), 4);
}

#[test]
fn the_wrappers_own_names_are_free_to_use() {
    #[resilient(retry = "fixed(1ms)", loop_guard = 3)]
    fn tool(call: u8, failure: u8, identity: u8, ticket: u8, r#type: u8) -> io::Result<u8> {
        blip()?;
        Ok(call + failure + identity + ticket + r#type)
    }
    assert_eq!(tool(1, 2, 3, 4, 5).unwrap(), 15);
}

#[test]
fn an_argument_that_only_an_option_uses_is_not_unused() {
    #[resilient(retry = "fixed(1ms)", breaker = "3/30s", key = tenant)]
    fn tool(tenant: u64) -> io::Result<u8> {
        blip().map(|()| 1)
    }
    assert_eq!(tool(7).unwrap(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_argument_is_cloned_only_as_an_attempt_starts_and_need_not_be_sync() {
    struct Logged(Arc<Mutex<Vec<Instant>>>, PhantomData<Cell<u8>>);
    impl Clone for Logged {
        fn clone(&self) -> Logged {
            self.0.lock().unwrap().push(Instant::now());
            Logged(Arc::clone(&self.0), PhantomData)
        }
    }
    #[resilient(retry = "fixed(1s)", attempts = 2, breaker = "1/1h")]
    async fn tool(_prompt: Logged) -> io::Result<()> {
        tokio::task::yield_now().await;
        Err(io::ErrorKind::ConnectionReset.into())
    }
    let (start, clones) = (Instant::now(), Arc::default());
    for expected in [io::ErrorKind::ConnectionReset, io::ErrorKind::Other] {
        let error = send(tool(Logged(Arc::clone(&clones), PhantomData))).await.unwrap_err();
        assert_eq!(error.kind(), expected);
    }
    assert_eq!(*clones.lock().unwrap(), [start, start + Duration::from_secs(1)]);
}

#[tokio::test(start_paused = true)]
async fn an_owned_argument_can_hold_the_calls_breaker() {
    #[resilient(retry = "fixed(1s)", breaker = shared)]
    async fn tool(shared: Arc<Breaker>) -> io::Result<usize> {
        slow_blip().await?;
        Ok(Arc::strong_count(&shared))
    }
    assert_eq!(send(tool(Arc::new(breaker!("3/30s")))).await.unwrap(), 2);
}
