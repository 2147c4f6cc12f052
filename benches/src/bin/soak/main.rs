//! A million calls from 10,000 tasks to a faulty server, with cancellations and panics.
//!
//! Passes if every call ends, no place in a limit is lost, and the heap stays flat.

mod agents;
mod server;
mod tools;

use std::alloc::System;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use clap::Parser;
use futures_util::future::try_join_all;
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use tokio::sync::Barrier;
use tokio::time::timeout;

use agents::Soak;

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

/// How far the heap may rise above its size at the first tenth. What is in flight varies by chance.
const MOST_GROWTH: f64 = 1.1;

/// Soaks resilient-tools against a faulty server on loopback.
#[derive(Parser)]
struct Arguments {
    /// How many calls to make in all.
    #[arg(long, default_value_t = 1_000_000, value_parser = clap::value_parser!(u64).range(10..))]
    calls: u64,
    /// How many tasks make them.
    #[arg(long, default_value_t = 10_000)]
    tasks: u32,
    /// Fail if the calls have not all ended after this many seconds.
    #[arg(long, default_value_t = 600)]
    seconds: u64,
}

fn live_megabytes() -> f64 {
    let stats = ALLOCATOR.stats();
    stats.bytes_allocated.saturating_sub(stats.bytes_deallocated) as f64 / 1e6
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let Arguments { calls, tasks, seconds } = Arguments::parse();
    let soak = Arc::new(Soak::new(server::Pool::start().await?, calls, live_megabytes));
    let start = Instant::now();
    let agents = try_join_all((0..tasks).map(|_| tokio::spawn(Arc::clone(&soak).work())));
    let finished = timeout(Duration::from_secs(seconds), agents).await;

    let (outcomes, heap) = (soak.outcomes(), soak.heap());
    let ended: u64 = outcomes.values().sum();
    println!("{ended} of {calls} calls ended, in {:.0?}.\n", start.elapsed());
    println!("| Outcome | Calls |\n|---|--:|");
    for (outcome, count) in &outcomes {
        println!("| {outcome} | {count} |");
    }
    println!("\n| Calls begun | Live heap |\n|--:|--:|");
    for (begun, megabytes) in &heap {
        println!("| {begun} | {megabytes:.1} MB |");
    }
    println!("| afterwards | {:.1} MB |\n", live_megabytes());

    finished.context("the time ran out")??;
    ensure!(ended == calls, "{} calls never ended", calls - ended);
    every_place_is_free().await?;
    let growth = heap.values().copied().fold(0.0, f64::max) / heap[&(calls / 10)];
    println!("No place was lost. The largest heap was {growth:.2}× that at the first tenth.");
    ensure!(growth <= MOST_GROWTH, "the heap grew");
    Ok(())
}

async fn every_place_is_free() -> anyhow::Result<()> {
    for tenant in 0..server::TENANTS {
        let barrier = Barrier::new(tools::PLACES);
        let all = try_join_all((0..tools::PLACES).map(|_| tools::meet(tenant, &barrier)));
        timeout(Duration::from_secs(10), all).await.context("a place in a limit was lost")??;
    }
    Ok(())
}
