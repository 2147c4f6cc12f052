//! The connection, kept by a thread of its own.
//!
//! Callers never wait for a connection to be made: while there is none, a request fails at once.
//! One that outlasts the time limit ends its connection, so the requests after it do not wait either.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::{Duration, Instant};

use redis::aio::MultiplexedConnection;
use redis::{
    AsyncConnectionConfig, Client, ErrorKind, Msg, PushInfo, PushKind, RedisError, RedisResult,
};
use resilient_tools::__private::fleet::{self, Id, Order, Reply};
use tokio::runtime::Handle;
use tokio::sync::{oneshot, watch};
use tokio::time::{sleep, timeout_at};

use crate::format::{self, Keys};
use crate::requests::{self, SCRIPTS};

const TARGET: &str = "resilient_tools";
/// The pause between attempts to connect. It must stay well below [`GRACE`].
const RECONNECT: Duration = Duration::from_millis(200);
/// How long processes get to write their spending again, after the server has lost it.
pub(crate) const GRACE: Duration = Duration::from_secs(2);
/// How long a budget is kept after its last use, and the mark after the last connection.
pub(crate) const KEPT: Duration = Duration::from_hours(45 * 24);
/// How often an idle connection is tried, since a dead one would just bring no news.
const HEARTBEAT: Duration = Duration::from_secs(1);
/// The limit on work that no tool waits for.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);

pub(crate) struct Link {
    pub(crate) client: Client,
    pub(crate) keys: Keys,
    pub(crate) runtime: Handle,
    limit: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    session: Option<Session>,
    /// An operator's orders that have not been confirmed, each with its number.
    owed: HashMap<Id, (u64, Order)>,
    orders: u64,
    /// The mark on the server's data, as last seen. A new one means that the data was lost.
    mark: Option<String>,
    /// Until then, budgets may lack the rows of processes that have yet to come back.
    wary_until: Option<Instant>,
}

#[derive(Clone)]
struct Session {
    connection: MultiplexedConnection,
    /// Why it ended, once it has.
    ended: watch::Sender<Option<String>>,
}

impl Link {
    pub(crate) fn new(client: Client, keys: Keys, runtime: Handle, limit: Duration) -> Link {
        Link { client, keys, runtime, limit, state: Mutex::default() }
    }

    pub(crate) fn is_up(&self) -> bool {
        self.state().session.is_some()
    }

    pub(crate) fn is_wary(&self) -> bool {
        self.state().wary_until.is_some_and(|until| Instant::now() < until)
    }

    /// Does `work` on the link's thread. The reply fails unless it gives an answer in time.
    pub(crate) fn request<T, F>(
        self: &Arc<Link>,
        work: impl FnOnce(Arc<Link>, MultiplexedConnection) -> F,
    ) -> Reply<T>
    where
        T: Send + 'static,
        F: Future<Output = RedisResult<Option<T>>> + Send + 'static,
    {
        let (answer, reply) = oneshot::channel();
        let Some(Session { connection, ended }) = self.state().session.clone() else {
            return reply;
        };
        let work = within(self.limit, work(Arc::clone(self), connection));
        let link = Arc::clone(self);
        self.runtime.spawn(async move {
            match work.await {
                Ok(Some(value)) => _ = answer.send(value),
                Ok(None) => {}
                Err(error) => link.end(&ended, error.to_string()),
            }
        });
        reply
    }

    pub(crate) fn ping(self: &Arc<Link>) -> Reply<()> {
        self.request(|_, mut connection| async move {
            redis::cmd("PING").exec_async(&mut connection).await.map(Some)
        })
    }

    /// Keeps an order until [`Link::paid`] is given the number that this returns.
    pub(crate) fn owe(&self, id: Id, order: Order) -> u64 {
        let mut state = self.state();
        state.orders += 1;
        let number = state.orders;
        state.owed.insert(id, (number, order));
        number
    }

    pub(crate) fn paid(&self, id: Id, number: u64) {
        let mut state = self.state();
        if state.owed.get(&id).is_some_and(|(latest, _)| *latest == number) {
            state.owed.remove(&id);
        }
    }

    /// Connects, and does so again whenever the connection ends. `first` hears of the first
    /// attempt, and only if that is told of a refused password does this return.
    pub(crate) async fn keep(self: Arc<Link>, first: mpsc::SyncSender<Result<(), Denied>>) {
        let (mut first, mut said) = (Some(first), false);
        loop {
            let session = within(PATIENCE, self.connect(first.is_some())).await;
            self.state().session = session.as_ref().ok().cloned();
            if let Some(first) = first.take() {
                let denied = session.as_ref().is_err_and(is_denial);
                if first.send(if denied { Err(Denied) } else { Ok(()) }).is_ok() && denied {
                    return;
                }
            }
            let reason = match session {
                Ok(session) => {
                    if std::mem::take(&mut said) {
                        tracing::info!(target: TARGET, "Redis is back, and state is shared again");
                    }
                    self.serve(session).await
                }
                Err(error) => error.to_string(),
            };
            if !std::mem::replace(&mut said, true) {
                tracing::warn!(
                    target: TARGET,
                    reason,
                    "Redis is out of reach; breakers and rate limits use this process's own state \
                     until it is back"
                );
            }
            sleep(RECONNECT).await;
        }
    }

    async fn connect(&self, is_first: bool) -> RedisResult<Session> {
        let ended = watch::Sender::new(None);
        let on_close = ended.clone();
        let hear = move |push: PushInfo| {
            if push.kind == PushKind::Disconnection {
                on_close.send_replace(Some("the connection was closed".to_owned()));
            } else if let Some(text) = Msg::from_push_info(push).map(|news| news.get_payload())
                && let Some((id, record)) =
                    text.ok().and_then(|text: String| format::read_news(&text))
            {
                fleet::post(id, record);
            }
            Ok::<(), ()>(())
        };
        let config = untimed().set_push_sender(hear);
        let mut connection =
            self.client.get_multiplexed_async_connection_with_config(&config).await?;

        // With the scripts loaded, no request has to be sent twice and be overtaken.
        for script in SCRIPTS.all() {
            script.load_async(&mut connection).await?;
        }
        // Subscribing first leaves no gap between the records and the news of them.
        connection.subscribe(self.keys.channel()).await?;
        self.read_breakers(&mut connection).await?;
        // A server that is too slow, full or read-only is not worth rejoining.
        let mark = Some(within(self.limit, self.read_mark(&mut connection)).await?);
        let mut state = self.state();
        // One that started during an outage has seen no mark, and must allow for a loss too.
        if !is_first && state.mark != mark {
            state.wary_until = Some(Instant::now() + GRACE);
        }
        state.mark = mark;
        Ok(Session { connection, ended })
    }

    /// Leaves a random mark on the server's data, unless there is one, and gives the one that stands.
    async fn read_mark(&self, connection: &mut MultiplexedConnection) -> RedisResult<String> {
        let (key, fresh) = (self.keys.mark(), format!("{:032x}", rand::random::<u128>()));
        let mut pipe = redis::pipe();
        pipe.cmd("SET").arg(&key).arg(fresh).arg("NX").arg("EX").arg(KEPT.as_secs()).ignore();
        pipe.cmd("EXPIRE").arg(&key).arg(KEPT.as_secs()).ignore();
        let (mark,) = pipe.cmd("GET").arg(&key).query_async(connection).await?;
        Ok(mark)
    }

    async fn read_breakers(&self, connection: &mut MultiplexedConnection) -> RedisResult<()> {
        let mut cursor = 0;
        loop {
            let mut page = redis::pipe();
            page.cmd("TIME")
                .cmd("HSCAN")
                .arg(self.keys.breakers())
                .arg(cursor)
                .arg("COUNT")
                .arg(1_000);
            let ((seconds, micros), (next, records)): ((u64, u64), (u64, HashMap<String, String>)) =
                page.query_async(connection).await?;
            for (id, record) in records {
                let record = format::read_record(&record, seconds * 1_000_000 + micros);
                if let Some((id, record)) = format::read_id(&id).zip(record) {
                    fleet::post(id, record);
                }
            }
            cursor = next;
            if cursor == 0 {
                return Ok(());
            }
        }
    }

    /// Makes up for what the server missed, and waits for the session to end.
    async fn serve(self: &Arc<Link>, session: Session) -> String {
        let mut owed: Vec<_> = self.state().owed.clone().into_iter().collect();
        owed.sort_unstable_by_key(|(_, (number, _))| *number);
        for (id, (number, order)) in owed {
            requests::send_order(self, id, order, Some(number));
        }
        tokio::spawn(fleet::report_all());

        let mut ended = session.ended.subscribe();
        loop {
            if let Some(reason) = ended.borrow_and_update().clone() {
                self.state().session = None;
                return reason;
            }
            if tokio::time::timeout(HEARTBEAT, ended.changed()).await.is_err() {
                self.ping();
            }
        }
    }

    fn end(&self, ended: &watch::Sender<Option<String>>, reason: String) {
        self.state().session.take_if(|session| session.ended.same_channel(ended));
        ended.send_modify(|first| _ = first.get_or_insert(reason));
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The server refused the user name or the password.
pub(crate) struct Denied;

fn is_denial(error: &RedisError) -> bool {
    error.kind() == ErrorKind::AuthenticationFailed
        || matches!(error.code(), Some("WRONGPASS" | "NOAUTH"))
}

/// Turns the client's own time limits off, in favour of [`within`].
pub(crate) fn untimed() -> AsyncConnectionConfig {
    AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None)
}

/// `work`, which fails if it is not done this long after this call.
pub(crate) fn within<T>(
    limit: Duration,
    work: impl Future<Output = RedisResult<T>>,
) -> impl Future<Output = RedisResult<T>> {
    // By the real clock, which a caller's paused one is not.
    let end = Instant::now() + limit;
    async move {
        let late = || (ErrorKind::Io, "no answer in time", format!("waited {limit:?}")).into();
        timeout_at(end.into(), work).await.unwrap_or_else(|_| Err(late()))
    }
}
