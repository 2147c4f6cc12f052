//! Time, allocations and instructions for each call.

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{hint, thread};

use anyhow::{Context, ensure};
use tokio::runtime::Runtime;

use crate::contender::{self, Contender};
use crate::rows::Row;

/// Short enough that most rounds are never interrupted.
const ROUND: Duration = Duration::from_micros(500);

/// A row of slow calls ends after this long, even with rounds to go.
const ROW_LIMIT: Duration = Duration::from_secs(5);

/// By this many calls, a new run's loop history has grown to its full size.
const WARM: u64 = 16;

pub struct Measured {
    pub contender: Contender,
    pub nanoseconds: f64,
    pub allocations: f64,
    pub instructions: Option<f64>,
}

pub fn row(
    row: &Row,
    runtime: &Runtime,
    rounds: u32,
    callgrind: bool,
) -> anyhow::Result<Vec<Measured>> {
    let contenders = (row.contenders)(runtime);
    let calls: Vec<u64> = contenders.iter().map(|one| calls_in_a_round(one, runtime)).collect();
    let mut samples = vec![Vec::new(); contenders.len()];
    let began = Instant::now();
    for round in (0..rounds as usize).take_while(|&round| round < 5 || began.elapsed() < ROW_LIMIT)
    {
        for turn in 0..contenders.len() {
            let index = (round + turn) % contenders.len();
            let elapsed = time(&contenders[index], runtime, calls[index]);
            samples[index].push(elapsed.as_secs_f64() * 1e9 / calls[index] as f64);
        }
    }

    let each = contenders.into_iter().zip(samples);
    each.map(|(contender, mut samples)| {
        samples.sort_by(f64::total_cmp);
        let nanoseconds = samples[samples.len() / 2];
        let calls = ((1e6 / nanoseconds) as u64).clamp(4, 10_000);
        let allocations = per_call(calls.max(WARM), |calls| {
            Ok(mockalloc::record_allocs(|| contender.run(runtime, calls)).num_allocs())
        })?;
        // Valgrind runs one thread at a time, so it cannot see what sharing costs.
        let instructions = (callgrind && contender.threads == 1)
            .then(|| per_call(calls, |calls| instructions(row, &contender, calls)))
            .transpose()?;
        Ok(Measured { contender, nanoseconds, allocations, instructions })
    })
    .collect()
}

pub fn has_valgrind() -> bool {
    Command::new("valgrind").arg("--version").output().is_ok()
}

/// The difference between two lengths of run, in which starting up cancels out.
fn per_call(calls: u64, count: impl Fn(u64) -> anyhow::Result<u64>) -> anyhow::Result<f64> {
    let (short, long) = (count(calls)?, count(2 * calls)?);
    Ok(long.saturating_sub(short) as f64 / calls as f64)
}

fn calls_in_a_round(contender: &Contender, runtime: &Runtime) -> u64 {
    let mut calls = 4;
    // The least of three, so that an interruption cannot end the search early.
    while (0..3).any(|_| time_alone(contender, runtime, calls) < ROUND) {
        calls *= 2;
    }
    // Threads need longer rounds, or starting and stopping out of step would count.
    if contender.threads > 1 { calls * 2 } else { calls }
}

fn time_alone(contender: &Contender, runtime: &Runtime, calls: u64) -> Duration {
    let start = Instant::now();
    contender.run(runtime, calls);
    start.elapsed()
}

/// From the first thread's start to the last one's end, with `calls` calls on each.
fn time(contender: &Contender, runtime: &Runtime, calls: u64) -> Duration {
    if contender.threads == 1 {
        return time_alone(contender, runtime, calls);
    }
    let arrived = AtomicUsize::new(0);
    let run = |one: &Contender, runtime: &Runtime| {
        arrived.fetch_add(1, Ordering::SeqCst);
        while arrived.load(Ordering::SeqCst) < contender.threads {
            hint::spin_loop();
        }
        let start = Instant::now();
        one.run(runtime, calls);
        (start, Instant::now())
    };
    thread::scope(|scope| {
        let others: Vec<_> = (1..contender.threads)
            .map(|_| scope.spawn(|| run(contender.partner(), &contender::runtime())))
            .collect();
        let (mut first, mut last) = run(contender, runtime);
        for other in others {
            let (start, end) = other.join().expect("every call ends as its row expects");
            (first, last) = (first.min(start), last.max(end));
        }
        last - first
    })
}

fn instructions(row: &Row, contender: &Contender, calls: u64) -> anyhow::Result<u64> {
    let profile = tempfile::NamedTempFile::new()?;
    let output = Command::new("valgrind")
        .arg("--tool=callgrind")
        .arg(format!("--callgrind-out-file={}", profile.path().display()))
        .arg(std::env::current_exe()?)
        .arg(format!("--profile={}/{}", row.name, contender.name))
        .arg(format!("--calls={calls}"))
        .output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let profile = std::fs::read_to_string(profile.path())?;
    let total = profile.lines().find_map(|line| line.strip_prefix("summary: "));
    Ok(total.context("callgrind wrote no summary")?.trim().parse()?)
}
