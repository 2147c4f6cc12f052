//! Plans' checkpoints.

use std::sync::Arc;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{AsyncCommands, RedisResult};
use resilient_tools::plan::{BoxFuture, Claim, Store, StoreError};
use tokio::sync::Mutex;
use tokio::task::AbortHandle;

use crate::Fleet;
use crate::link::{Link, PATIENCE, untimed, within};
use crate::requests::SCRIPTS;

/// Checkpoints have a connection of their own, so that a large one keeps no tool waiting.
pub(crate) struct Shelf {
    link: Arc<Link>,
    lease: Duration,
    connection: Mutex<Option<MultiplexedConnection>>,
}

/// One holder's dealings with one checkpoint.
struct Ticket {
    shelf: Arc<Shelf>,
    /// Of the claim, and of the checkpoint.
    keys: [String; 2],
    token: String,
}

struct Held {
    ticket: Arc<Ticket>,
    /// There until the claim is released.
    renewal: Option<AbortHandle>,
}

impl Shelf {
    pub(crate) fn new(link: Arc<Link>, lease: Duration) -> Shelf {
        Shelf { link, lease, connection: Mutex::new(None) }
    }

    /// Does `work`, and once more on a new connection if that fails. It must bear repeating.
    async fn with<T, F>(&self, work: impl Fn(MultiplexedConnection) -> F) -> RedisResult<T>
    where
        F: Future<Output = RedisResult<T>>,
    {
        let attempt = || within(PATIENCE, async { work(self.connect().await?).await });
        if let Ok(value) = attempt().await {
            return Ok(value);
        }
        *self.connection.lock().await = None;
        attempt().await
    }

    async fn connect(&self) -> RedisResult<MultiplexedConnection> {
        let mut kept = self.connection.lock().await;
        if let Some(connection) = &*kept {
            return Ok(connection.clone());
        }
        let new = self.link.client.get_multiplexed_async_connection_with_config(&untimed()).await?;
        Ok(kept.insert(new).clone())
    }

    /// Runs `work` on the link's thread, so that the caller needs no tokio runtime.
    async fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = RedisResult<T>> + Send + 'static,
    ) -> Result<T, StoreError> {
        Ok(self.link.runtime.spawn(work).await??)
    }
}

impl Ticket {
    /// Whether the claim was this ticket's.
    async fn order(self: Arc<Ticket>, order: &'static str, bytes: Vec<u8>) -> RedisResult<bool> {
        let mut call = SCRIPTS.claim.key(&self.keys);
        call.arg(order).arg(&self.token).arg(self.shelf.lease.as_millis() as u64).arg(bytes);
        let call = &call;
        self.shelf
            .with(|mut connection| async move { call.invoke_async(&mut connection).await })
            .await
    }

    async fn load(self: Arc<Ticket>) -> RedisResult<Option<Vec<u8>>> {
        let key = &self.keys[1];
        self.shelf.with(|mut connection| async move { connection.get(key).await }).await
    }

    async fn renew(self: Arc<Ticket>) {
        loop {
            tokio::time::sleep(self.shelf.lease / 4).await;
            if matches!(Arc::clone(&self).order("renew", Vec::new()).await, Ok(false)) {
                return;
            }
        }
    }
}

impl Store for Fleet {
    fn claim<'a>(
        &'a self,
        run: &'a str,
        plan: &'a str,
    ) -> BoxFuture<'a, Result<Option<Box<dyn Claim>>, StoreError>> {
        let (keys, token) =
            (self.link.keys.plan(run, plan), format!("{:032x}", rand::random::<u128>()));
        let ticket = Arc::new(Ticket { shelf: Arc::clone(&self.shelf), keys, token });
        // The claim is made whole on the link's thread, so it is released if nobody waits for it.
        Box::pin(self.shelf.run(async move {
            let taken = Arc::clone(&ticket).order("take", Vec::new()).await?;
            Ok(taken.then(|| {
                let renewal = Some(tokio::spawn(Arc::clone(&ticket).renew()).abort_handle());
                Box::new(Held { ticket, renewal }) as Box<dyn Claim>
            }))
        }))
    }
}

impl Held {
    fn give_up(&mut self) -> Option<tokio::task::JoinHandle<RedisResult<bool>>> {
        self.renewal.take()?.abort();
        let release = Arc::clone(&self.ticket).order("release", Vec::new());
        Some(self.ticket.shelf.link.runtime.spawn(release))
    }
}

impl Claim for Held {
    fn load(&mut self) -> BoxFuture<'_, Result<Option<Vec<u8>>, StoreError>> {
        Box::pin(self.ticket.shelf.run(Arc::clone(&self.ticket).load()))
    }

    fn save(&mut self, checkpoint: Vec<u8>) -> BoxFuture<'_, Result<(), StoreError>> {
        let saved = self.ticket.shelf.run(Arc::clone(&self.ticket).order("save", checkpoint));
        Box::pin(async {
            saved
                .await?
                .then_some(())
                .ok_or_else(|| "the claim on the checkpoint has run out".into())
        })
    }

    fn release(&mut self) -> BoxFuture<'_, ()> {
        let release = self.give_up();
        Box::pin(async {
            // If this fails, the lease runs out by itself.
            if let Some(release) = release {
                _ = release.await;
            }
        })
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.give_up();
    }
}
