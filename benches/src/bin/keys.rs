//! The memory that a million distinct keys leave in one tool's breaker and limits.

use std::alloc::System;
use std::process::ExitCode;

use benches::{Answer, Error};
use mockalloc::Mockalloc;
use resilient_tools::resilient;
use tokio::task::JoinSet;

#[global_allocator]
static ALLOCATOR: Mockalloc<System> = Mockalloc(System);

const KEYS: u64 = 1_000_000;
const TASKS: u64 = 500;
const TARGET_MB: f64 = 64.0;

/// One function, and so one set of tables, for each case.
macro_rules! tool {
    ($name:ident, $answer:expr) => {
        #[resilient(
                                                                    retry = "fixed(1ms)",
                                                                    attempts = 2,
                                                                    breaker = "3/30s",
                                                                    rate_limit = "10/s, burst 2",
                                                                    concurrency = 8,
                                                                    retry_budget = "20%",
                                                                    key = key
                                                                )]
        async fn $name(key: u64) -> Answer {
            $answer.map(|()| key)
        }
    };
}

tool!(healthy, Ok(()));
tool!(failing, Err(Error::Down));

fn main() -> ExitCode {
    println!("| {KEYS} keys | Peak heap | Heap left | Under {TARGET_MB} MB |\n|---|--:|--:|---|");
    let healthy = measure("every call succeeds", healthy, None);
    let failing = measure("every call fails twice", failing, Some(Error::Down));
    if healthy && failing { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn measure<F>(title: &str, tool: fn(u64) -> F, error: Option<Error>) -> bool
where
    F: Future<Output = Answer> + Send + 'static,
{
    // The allocator records one thread, so everything runs on this one.
    let heap = mockalloc::record_allocs(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
        let tasks = (0..TASKS).map(|first| async move {
            for key in (first..KEYS).step_by(TASKS as usize) {
                assert_eq!(tool(key).await.err(), error);
            }
        });
        let all = async { tasks.collect::<JoinSet<()>>().join_all().await };
        runtime.expect("a runtime can be built").block_on(all);
    });
    let (peak, left) = (heap.peak_mem() as f64 / 1e6, heap.mem_leaked() as f64 / 1e6);
    let verdict = if peak < TARGET_MB { "met" } else { "**missed**" };
    println!("| {title} | {peak:.1} MB | {left:.1} MB | {verdict} |");
    peak < TARGET_MB
}
