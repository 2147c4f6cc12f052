use std::io;
use std::sync::Arc;

use resilient_tools::{Breaker, BreakerState, breaker, resilient};

use crate::{blip, send, slow_blip};

struct Client {
    attempts: u8,
    breaker: Breaker,
}

impl Client {
    const BONUS: u8 = 10;

    fn new() -> Self {
        Client { attempts: 0, breaker: breaker!("1/30s") }
    }

    fn count(&mut self) {
        self.attempts += 1;
    }

    #[resilient(retry = "fixed(1s)", loop_guard = 3)]
    async fn shared(&self) -> io::Result<&u8> {
        slow_blip().await.map(|()| &self.attempts)
    }

    #[resilient(retry = "fixed(1s)")]
    async fn unique(&mut self) -> io::Result<u8> {
        self.count();
        slow_blip().await?;
        Ok(self.attempts + Self::BONUS)
    }

    #[resilient(retry = "fixed(1s)")]
    async fn counted(self: Arc<Self>) -> io::Result<Arc<Self>> {
        slow_blip().await.map(|()| Arc::clone(&self))
    }

    #[resilient(retry = "fixed(1ms)")]
    fn owned(mut self) -> io::Result<u8> {
        self.count();
        blip().map(|()| self.attempts)
    }

    #[resilient(timeout = "1s")]
    async fn consumed(self) -> io::Result<Self> {
        tokio::task::yield_now().await;
        Ok(self)
    }

    #[resilient(breaker = &self.breaker, fallback = Self::cached)]
    fn guarded(&mut self, step: u8) -> io::Result<u8> {
        self.attempts += step;
        blip().map(|()| 0)
    }

    fn cached(&mut self, step: u8, error: io::Error) -> io::Result<u8> {
        self.attempts.checked_add(step).ok_or(error)
    }
}

#[tokio::test(start_paused = true)]
async fn every_receiver_works() {
    assert_eq!(send(Client::new().shared()).await.unwrap(), &0);
    assert_eq!(send(Client::new().unique()).await.unwrap(), 12);
    assert_eq!(send(Arc::new(Client::new()).counted()).await.unwrap().attempts, 0);
    assert_eq!(Client::new().owned().unwrap(), 2);
    assert_eq!(send(Client::new().consumed()).await.unwrap().attempts, 0);
}

#[test]
fn an_instance_can_hold_its_breaker() {
    let mut client = Client::new();
    assert_eq!((client.guarded(1).unwrap(), client.guarded(5).unwrap()), (2, 6));
    assert_eq!(client.breaker.state(), BreakerState::Open);
    assert_eq!(Client::new().breaker.state(), BreakerState::Closed);
}

trait Search {
    type Error;

    async fn find(&mut self, query: String) -> Result<String, Self::Error>;

    #[resilient(retry = "fixed(1s)")]
    async fn ping(&self) -> io::Result<u8> {
        slow_blip().await.map(|()| 1)
    }
}

impl Search for Client {
    type Error = io::Error;

    #[resilient(retry = "fixed(1s)", loop_guard = 3)]
    async fn find(&mut self, query: String) -> Result<String, Self::Error> {
        self.count();
        slow_blip().await.map(|()| query)
    }
}

#[tokio::test(start_paused = true)]
async fn trait_impls_and_default_methods_work() {
    let mut client = Client::new();
    assert_eq!(client.find("a".into()).await.unwrap(), "a");
    assert_eq!((client.attempts, client.ping().await.unwrap()), (2, 1));
}
