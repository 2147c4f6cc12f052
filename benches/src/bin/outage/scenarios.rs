//! The outages. Each is the same code for every contender.

use std::future::{pending, ready};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, OnceLock};

use benches::{Answer, Error};
use futures_util::future::join_all;
use tokio::time::{Instant, sleep, sleep_until};

use crate::contender::{Layers, Service, Stage};

#[derive(Clone, Copy)]
pub enum Scenario {
    Nested(Layers),
    UntilOpen,
    Probes,
    HungProbe(Layers),
    RetryAfter { callers: u32 },
}

impl Scenario {
    pub const ALL: [Scenario; 8] = [
        Scenario::Nested(Layers::RetryOnly),
        Scenario::Nested(Layers::Breaker),
        Scenario::UntilOpen,
        Scenario::Probes,
        Scenario::HungProbe(Layers::Breaker),
        Scenario::HungProbe(Layers::BreakerAndTimeout),
        Scenario::RetryAfter { callers: 1 },
        Scenario::RetryAfter { callers: 50 },
    ];

    pub fn title(self) -> String {
        match self {
            Scenario::Nested(Layers::RetryOnly) => "Requests through three layers of retry".into(),
            Scenario::Nested(_) => "The same, each layer with a breaker".into(),
            Scenario::UntilOpen => "Requests before one breaker opens".into(),
            Scenario::Probes => "Probes let through when 50 callers wait".into(),
            Scenario::HungProbe(Layers::Breaker) => "Recovery after a probe hangs".into(),
            Scenario::HungProbe(_) => "The same, with a 10 s timeout".into(),
            Scenario::RetryAfter { callers } => format!(
                "Requests before a `Retry-After` has passed (calls that succeed, of {callers})"
            ),
        }
    }

    pub async fn run(self, stage: &Stage) -> String {
        match self {
            Scenario::Nested(layers) => nested(stage, layers).await,
            Scenario::UntilOpen => until_open(stage).await,
            Scenario::Probes => probes(stage).await,
            Scenario::HungProbe(layers) => hung_probe(stage, layers).await,
            Scenario::RetryAfter { callers } => retry_after(stage, callers).await,
        }
    }
}

/// A service that answers by how many requests it has had before, and that count.
fn counting<F>(answer: impl Fn(u32) -> F + Send + Sync + 'static) -> (Service, Arc<AtomicU32>)
where
    F: Future<Output = Answer> + Send + 'static,
{
    let requests = Arc::new(AtomicU32::new(0));
    let counter = Arc::clone(&requests);
    let answer = Arc::new(answer);
    let service = Service::new(move || {
        let (answer, counter) = (Arc::clone(&answer), Arc::clone(&counter));
        // Some breakers make the future before they refuse it, so only a poll is a request.
        async move { answer(counter.fetch_add(1, Relaxed)).await }
    });
    (service, requests)
}

async fn open(tool: &Service) {
    for _ in 0..10 {
        if tool.call().await == Err(Error::Refused) {
            return;
        }
    }
    panic!("the breaker did not open");
}

/// Opens a breaker around `service`, which sees nothing of that, and waits out the cool-down.
async fn due_for_a_probe(stage: &Stage, layers: Layers, service: Service) -> Service {
    let opened = Arc::new(AtomicBool::new(false));
    let was_opened = Arc::clone(&opened);
    let dead = Service::new(|| ready(Err(Error::Down)));
    let switched =
        Service::new(move || if was_opened.load(Relaxed) { service.call() } else { dead.call() });
    let tool = stage.wrap(layers, switched);
    open(&tool).await;
    opened.store(true, Relaxed);
    sleep(stage.seconds(31.0)).await;
    tool
}

async fn nested(stage: &Stage, layers: Layers) -> String {
    let (dead, requests) = counting(|_| ready(Err(Error::Down)));
    let tool = (0..3).fold(dead, |inner, _| stage.wrap(layers, inner));
    tool.call().await.expect_err("the service is dead");
    requests.load(Relaxed).to_string()
}

async fn until_open(stage: &Stage) -> String {
    let (dead, requests) = counting(|_| ready(Err(Error::Down)));
    open(&stage.wrap(Layers::Breaker, dead)).await;
    requests.load(Relaxed).to_string()
}

/// The service is still down, and takes a second to say so.
async fn probes(stage: &Stage) -> String {
    let latency = stage.seconds(1.0);
    let (slow, requests) = counting(move |_| async move {
        sleep(latency).await;
        Err(Error::Down)
    });
    let tool = due_for_a_probe(stage, Layers::Breaker, slow).await;
    join_all((0..50).map(|_| tool.call())).await;
    requests.load(Relaxed).to_string()
}

/// The service is well again but never answers the first probe. A new caller comes every second.
async fn hung_probe(stage: &Stage, layers: Layers) -> String {
    const PATIENCE: u32 = 180;
    let (service, _) =
        counting(|earlier| async move { if earlier == 0 { pending().await } else { Ok(0) } });
    let tool = due_for_a_probe(stage, layers, service).await;
    let start = Instant::now();
    tokio::spawn(tool.call());
    for second in 1..=PATIENCE {
        sleep_until(start + stage.seconds(second.into())).await;
        if tool.call().await.is_ok() {
            return format!("{:.0} s", stage.seconds_since(start));
        }
    }
    format!("not in {PATIENCE} s")
}

/// From its first request the service asks for 20 s of quiet. A new caller comes every 0.2 s.
async fn retry_after(stage: &Stage, callers: u32) -> String {
    let quiet = stage.seconds(20.0);
    let (until, early) = (OnceLock::new(), Arc::new(AtomicU32::new(0)));
    let counter = Arc::clone(&early);
    let (limited, _) = counting(move |earlier| {
        let now = Instant::now();
        let left = until.get_or_init(|| now + quiet).duration_since(now);
        if left.is_zero() {
            return ready(Ok(0));
        }
        // The first request could not have known.
        counter.fetch_add((earlier > 0).into(), Relaxed);
        ready(Err(Error::Busy(left)))
    });
    let tool = &stage.wrap(Layers::Breaker, limited);
    let answers = join_all((0..callers).map(|caller| async move {
        sleep(stage.seconds(0.2) * caller).await;
        tool.call().await
    }));
    let succeeded = answers.await.into_iter().flatten().count();
    format!("{} ({succeeded})", early.load(Relaxed))
}
