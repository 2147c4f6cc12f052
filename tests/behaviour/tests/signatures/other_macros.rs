use std::io;

use async_trait::async_trait;
use resilient_tools::{Breaker, breaker, resilient};
use tracing::instrument;

use crate::{blip, send, slow_blip};

struct Socket(u8);

#[async_trait]
trait Store: Send + Sync {
    async fn put(&mut self, key: String, pair: (u8, u8), note: &str) -> io::Result<String>;
    async fn over(&self, socket: Socket) -> io::Result<u8>;
    async fn traced(&mut self) -> io::Result<u8>;

    #[resilient(retry = "fixed(1s)")]
    async fn ping(&self, _: u8) -> io::Result<u8> {
        slow_blip().await.map(|()| 1)
    }
}

#[derive(Debug)]
struct Memory {
    attempts: u8,
    breaker: Breaker,
}

fn memory() -> Memory {
    Memory { attempts: 0, breaker: breaker!("3/30s") }
}

#[async_trait]
impl Store for Memory {
    #[resilient(retry = "fixed(1s)", breaker = &self.breaker, loop_guard = 3)]
    async fn put(&mut self, mut key: String, (a, b): (u8, u8), note: &str) -> io::Result<String> {
        self.attempts += 1;
        key.push('!');
        slow_blip().await?;
        Ok(format!("{key}{note}{}", a + b + self.attempts))
    }

    #[resilient(retry = "fixed(1s)", borrow(socket), fallback = Self::offline)]
    async fn over(&self, mut socket: Socket) -> io::Result<u8> {
        socket.0 += 1;
        slow_blip().await.map(|()| socket.0)
    }

    #[instrument(skip(self), err)]
    #[resilient(retry = "fixed(1s)")]
    async fn traced(&mut self) -> io::Result<u8> {
        self.attempts += 1;
        slow_blip().await.map(|()| self.attempts)
    }
}

#[tokio::test(start_paused = true)]
async fn async_trait_methods_retry_their_inner_block() {
    let mut store: Box<dyn Store> = Box::new(memory());
    assert_eq!(store.put("k".into(), (1, 2), "n").await.unwrap(), "k!n5");
    assert_eq!(store.over(Socket(0)).await.unwrap(), 2);
    assert_eq!(store.traced().await.unwrap(), 4);
    assert_eq!(store.ping(0).await.unwrap(), 1);
}

impl Memory {
    fn offline(&self, Socket(port): Socket, error: io::Error) -> io::Result<u8> {
        self.attempts.checked_add(port).ok_or(error)
    }

    #[instrument(skip(self))]
    #[resilient(retry = "fixed(1s)")]
    async fn span_first(&mut self, text: String) -> io::Result<String> {
        self.attempts += 1;
        slow_blip().await.map(|()| text)
    }

    #[resilient(retry = "fixed(1s)")]
    #[instrument(skip(self), fields(length = text.len()), ret, err)]
    async fn span_last(&mut self, text: String) -> io::Result<String> {
        self.attempts += 1;
        slow_blip().await.map(|()| text)
    }

    #[instrument(ret, err)]
    #[resilient(retry = "fixed(1ms)")]
    fn span_sync(&mut self) -> io::Result<u8> {
        self.attempts += 1;
        blip().map(|()| self.attempts)
    }
}

#[tokio::test(start_paused = true)]
async fn instrument_works_in_either_order() {
    let mut memory = memory();
    assert_eq!(send(memory.span_first("a".into())).await.unwrap(), "a");
    assert_eq!(send(memory.span_last("b".into())).await.unwrap(), "b");
    assert_eq!(memory.span_sync().unwrap(), 6);
}

macro_rules! tool {
    ($name:ident($argument:ident: $type:ty) -> $result:ty, $retry:literal, $repeats:expr, $body:block) => {
        #[resilient(retry = $retry, loop_guard = $repeats)]
        async fn $name($argument: $type) -> $result $body
    };
}

tool!(generated(log: &mut Vec<u8>) -> io::Result<usize>, "fixed(1s)", 3, {
    log.push(0);
    slow_blip().await.map(|()| log.len())
});

#[tokio::test(start_paused = true)]
async fn the_attribute_works_inside_macro_rules() {
    assert_eq!(generated(&mut Vec::new()).await.unwrap(), 2);
}

mod facade {
    pub use resilient_tools as inner;
}

#[test]
fn the_crate_can_be_reached_by_any_path() {
    static SHARED: Breaker = breaker!("3/30s", crate = facade::inner);

    #[resilient(crate = crate::other_macros::facade::inner, retry = "fixed(1ms)", breaker = SHARED)]
    fn tool() -> io::Result<u8> {
        blip().map(|()| 1)
    }
    assert_eq!(tool().unwrap(), 1);
}
