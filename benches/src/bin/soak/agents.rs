//! The callers: short episodes of random calls, in runs and outside them.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use rand::{random, random_range, random_ratio};
use resilient_tools::{Budget, Classify, Cost, Kind, Run};
use tokio::time::{sleep, timeout};

use crate::server::{Pool, TENANTS};
use crate::tools::{self, PlannedPanic};

pub struct Soak {
    pool: Pool,
    calls: u64,
    tickets: AtomicU64,
    outcomes: Mutex<BTreeMap<String, u64>>,
    live_megabytes: fn() -> f64,
    heap: Mutex<BTreeMap<u64, f64>>,
}

impl Soak {
    pub fn new(pool: Pool, calls: u64, live_megabytes: fn() -> f64) -> Soak {
        let (tickets, outcomes, heap) = Default::default();
        Soak { pool, calls, tickets, outcomes, live_megabytes, heap }
    }

    /// How many calls ended in each way.
    pub fn outcomes(&self) -> BTreeMap<String, u64> {
        self.outcomes.lock().unwrap().clone()
    }

    /// The live heap as each tenth of the calls had begun.
    pub fn heap(&self) -> BTreeMap<u64, f64> {
        self.heap.lock().unwrap().clone()
    }

    /// Runs episodes until the calls are used up. Each is a new task, as a server's requests are.
    pub async fn work(self: Arc<Self>) {
        while self.tickets.load(Relaxed) < self.calls {
            let episode = Arc::clone(&self).episode();
            let task = if random() {
                let budget = Budget::new().steps(12).cost(Cost::millis(4));
                tokio::spawn(Run::builder().budget(budget).build().scope(episode))
            } else {
                tokio::spawn(episode)
            };
            task.await.expect("only planned panics happen");
        }
    }

    async fn episode(self: Arc<Self>) {
        let tenant = random_range(0..TENANTS);
        let stuck = random_ratio(1, 10);
        for _ in 0..random_range(1..=15) {
            if !self.begin_call() {
                return;
            }
            let outcome = self.disturbed_call(tenant, if stuck { 0 } else { random() }).await;
            *self.outcomes.lock().unwrap().entry(outcome).or_default() += 1;
        }
    }

    fn begin_call(&self) -> bool {
        let begun = self.tickets.fetch_add(1, Relaxed) + 1;
        if begun <= self.calls && begun.is_multiple_of(self.calls / 10) {
            self.heap.lock().unwrap().insert(begun, (self.live_megabytes)());
        }
        begun <= self.calls
    }

    /// Makes a call, now and then dropping it or cancelling its run, and says how it ended.
    async fn disturbed_call(&self, tenant: u8, query: u32) -> String {
        let moment = Duration::from_millis(random_range(0..300));
        let patience = if random_ratio(1, 25) { moment } else { Duration::MAX };
        if random_ratio(1, 200)
            && let Some(run) = Run::current()
        {
            tokio::spawn(sleep(moment).map(move |()| run.cancel()));
        }
        let call = async {
            match random_range(0..4) {
                0 => tools::fetch(&self.pool, tenant, query).await,
                1 => tools::delegate(&self.pool, tenant, query).await,
                _ => tools::search(&self.pool, tenant, query).await,
            }
        };
        match timeout(patience, AssertUnwindSafe(call).catch_unwind()).await {
            Ok(Ok(Ok(answer))) => {
                assert_eq!(answer, query, "a call got another call's answer");
                "succeeded".to_owned()
            }
            Ok(Ok(Err(error))) => {
                let kind = error.classify().kind();
                // Callers that came straight back would spend the whole soak on refusals.
                if matches!(kind, Kind::CircuitOpen | Kind::AtCapacity) {
                    sleep(Duration::from_millis(random_range(1000..5000))).await;
                }
                format!("`{kind}`")
            }
            Ok(Err(payload)) if payload.is::<PlannedPanic>() => "panicked".to_owned(),
            Ok(Err(payload)) => resume_unwind(payload),
            Err(_) => "dropped".to_owned(),
        }
    }
}
