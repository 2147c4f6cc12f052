//! The engine under seeded random policies, faults, clock jumps and drops.

mod chaos;
mod model;

use std::sync::Mutex;
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus as Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use resilient_tools::{Fault, Kind, Tool};
use tokio::time::Instant;

/// One kind for each way in which the engine treats kinds.
const KINDS: &[Kind] = &[
    Kind::Timeout,
    Kind::Network,
    Kind::Conflict,
    Kind::NotFound,
    Kind::QuotaExhausted,
    Kind::InvalidOutput,
    Kind::Unknown,
];

/// What the service does with one request. Times are in milliseconds.
#[derive(Clone, Copy, Debug)]
struct Reply {
    latency: u64,
    failure: Option<Kind>,
    hint: u64,
}

/// Replies for one call. The last one stands for all later attempts.
fn script(rng: &mut Rng) -> Vec<Reply> {
    let health = rng.random_range(0.0..0.5);
    let reply = |rng: &mut Rng| Reply {
        latency: *[0, 0, 7, 43, 131].choose(rng).unwrap(),
        failure: KINDS.choose(rng).copied().filter(|_| !rng.random_bool(health)),
        hint: if rng.random_bool(0.15) { rng.random_range(1..600) } else { 0 },
    };
    (0..rng.random_range(1..6)).map(|_| reply(rng)).collect()
}

fn reply(script: &[Reply], attempt: usize) -> Reply {
    script[attempt.min(script.len() - 1)]
}

/// Makes one call, and notes when each of its attempts starts.
async fn call(tool: &Tool, script: &[Reply], starts: &Mutex<Vec<Instant>>) -> anyhow::Result<()> {
    tool.call(|| async {
        let Reply { latency, failure, hint } = {
            let mut starts = starts.lock().unwrap();
            starts.push(Instant::now());
            reply(script, starts.len() - 1)
        };
        if latency > 0 {
            tokio::time::sleep(ms(latency)).await;
        }
        failure.map_or(Ok(()), |kind| Err(Fault::new(kind).with_retry_after(ms(hint)).into()))
    })
    .await
}

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn seeded(seed: u64) -> Rng {
    resilient_tools::seed_jitter(seed);
    Rng::seed_from_u64(seed)
}
