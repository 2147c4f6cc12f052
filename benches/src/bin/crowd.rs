//! Throughput and memory with many calls waiting in one run, beside backon doing the same work.

use std::alloc::System;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use benches::peers::task::{MOST_STEPS, in_task, tool_span};
use benches::peers::{Settings, backon, with_timeout};
use benches::{Answer, Direct, Wrapped};
use resilient_tools::{Budget, Run, resilient};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use tokio::runtime::Builder;
use tokio::sync::Semaphore;
use tokio::task::{JoinSet, yield_now};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

/// The calls of one round, which its tasks share.
const CALLS: u64 = 1_000_000;
const ROUNDS: usize = 5;
const TIMEOUT: Duration = Duration::from_secs(60);

/// Each task's first call waits here, so that all are waiting at once.
static GATE: Semaphore = Semaphore::const_new(0);
static AT_GATE: AtomicU64 = AtomicU64::new(0);

async fn work(number: u64) -> Answer {
    if number == 0 {
        AT_GATE.fetch_add(1, Relaxed);
        GATE.acquire().await.expect("the gate is never closed").forget();
    } else {
        yield_now().await;
    }
    Ok(number)
}

#[resilient(retry = "backoff(0.1,10,full_jitter)", breaker = "3/30s", timeout = "60s")]
async fn ours(number: u64) -> Answer {
    work(number).await
}

struct Round {
    calls_a_second: f64,
    /// With the call's task.
    bytes_a_call: f64,
}

fn main() {
    println!(
        "| Calls waiting | Threads | Ours | backon+recloser | Heap for each: ours | backon+recloser |"
    );
    println!("|--:|--:|--:|--:|--:|--:|");
    for (waiting, threads) in [(10_000, 1), (10_000, 2), (100_000, 1), (100_000, 2)] {
        let (own, peer) = (0..ROUNDS)
            .map(|_| {
                let run = Run::builder().budget(Budget::new().steps(MOST_STEPS)).build();
                let peer = backon::with_recloser(Settings::HEADLINE, with_timeout(TIMEOUT, work));
                (
                    round(waiting, threads, Direct(ours), Some(run)),
                    round(waiting, threads, in_task(tool_span, peer), None),
                )
            })
            .unzip();
        let (own, peer) = (median(own), median(peer));
        println!(
            "| {waiting} | {threads} | {:.2} M/s | {:.2} M/s | {:.0} B | {:.0} B |",
            own.calls_a_second / 1e6,
            peer.calls_a_second / 1e6,
            own.bytes_a_call,
            peer.bytes_a_call,
        );
    }
}

fn median(mut rounds: Vec<Round>) -> Round {
    rounds.sort_by(|a, b| a.calls_a_second.total_cmp(&b.calls_a_second));
    rounds.swap_remove(rounds.len() / 2)
}

/// One task for each call that is to be waiting, making one call after another.
fn round(waiting: u64, threads: usize, tool: impl Wrapped, run: Option<Run>) -> Round {
    let runtime = Builder::new_multi_thread().worker_threads(threads).enable_time().build();
    runtime.expect("a runtime can be built").block_on(async {
        let (before, mut tasks) = (live_bytes(), JoinSet::new());
        let succeeded = Arc::new(AtomicU64::new(0));
        for _ in 0..waiting {
            let (mut tool, succeeded) = (tool.clone(), Arc::clone(&succeeded));
            let calls = async move {
                let mut count = 0;
                for number in 0..CALLS / waiting {
                    count += u64::from(tool.call(number).await.is_ok());
                }
                succeeded.fetch_add(count, Relaxed);
            };
            match &run {
                Some(run) => tasks.spawn(run.scope(calls)),
                None => tasks.spawn(calls),
            };
        }
        while AT_GATE.compare_exchange(waiting, 0, Relaxed, Relaxed).is_err() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        let bytes_a_call = (live_bytes() - before) / waiting as f64;
        let start = Instant::now();
        GATE.add_permits(waiting as usize);
        tasks.join_all().await;
        assert_eq!(succeeded.load(Relaxed), CALLS);
        Round { calls_a_second: CALLS as f64 / start.elapsed().as_secs_f64(), bytes_a_call }
    })
}

fn live_bytes() -> f64 {
    let stats = ALLOCATOR.stats();
    stats.bytes_allocated as f64 - stats.bytes_deallocated as f64
}
