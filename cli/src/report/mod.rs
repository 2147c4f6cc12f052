//! `resilient report`: what an event log says about its runs and tools.

mod digest;
mod listing;
mod log;
mod results;
mod runs;
mod tools;

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use self::digest::Digest;
use self::listing::{Listing, Which};
use self::log::Log;
use crate::Exit;
use crate::show::page::Files;
use crate::show::text::{self, BAD, WARN, clean};

const EXAMPLES: &str = "Examples:
  resilient report events.jsonl
  resilient report events.jsonl --runs bad --html report.html
  zcat events.jsonl.gz | resilient report - --json --fail-on runs,damage";

/// Sum up an event log: each run's outcome and cost, each tool's retries, breaker and loops
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A log from `Observer::json_lines`, or `-` for standard input
    #[arg(value_name = "EVENTS.jsonl")]
    log: PathBuf,
    /// Which runs to list; the totals count all of them
    #[arg(long, value_name = "WHICH", default_value = "all")]
    runs: Which,
    /// Exit with 1 if the log has these
    #[arg(long, value_name = "WHAT", value_delimiter = ',')]
    fail_on: Vec<Gate>,
    #[command(flatten)]
    files: Files,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Gate {
    /// A run that did not complete
    Runs,
    /// A damaged line, or events that were lost before they were written
    Damage,
}

pub fn run(args: &Args, json: bool) -> anyhow::Result<Exit> {
    args.files.check([&*args.log].into_iter())?;
    let piped = args.log == Path::new("-");
    let name = if piped { "standard input".to_owned() } else { args.log.display().to_string() };
    let cannot = || format!("cannot read {name}");
    let (input, size): (Box<dyn Read>, _) = if piped {
        (Box::new(io::stdin()), None)
    } else {
        let file = File::open(&args.log).with_context(cannot)?;
        let size = file.metadata().with_context(cannot)?.len();
        (Box::new(file), (size > 0).then_some(size))
    };

    let bar = text::progress(size, "reading");
    let mut log = Log::new(BufReader::with_capacity(256 << 10, bar.wrap_read(input)));
    let mut listing = Listing::new(args.runs, json, bar.clone());
    let mut digest = Digest::new();
    while let Some(line) = log.next().with_context(cannot)? {
        match line {
            Ok(event) => digest.add(&event).map_or(Ok(()), |run| listing.add(run))?,
            Err(problem) => digest.add_damage(log.number, problem),
        }
    }
    bar.finish_and_clear();
    if let (0, Some((line, problem))) = (digest.events, digest.damage.first()) {
        bail!("{name} has no line that is an event, as JSON in UTF-8; line {line}: {problem}");
    }
    digest.runs.rest().try_for_each(|run| listing.add(run))?;

    args.files.write(|| results::page(&name, &digest, &listing))?;
    let mut errors = anstream::stderr();
    if json {
        listing.end_json(&results::json(&digest))?;
    } else {
        listing.flush()?;
        results::print(&digest, listing.listed > 0)?;
        for warning in results::warnings(&digest) {
            writeln!(errors, "{WARN}warning{WARN:#}: {}", clean(&warning))?;
        }
    }

    let mut exit = Exit::Fine;
    for gate in &args.fail_on {
        let reason = match gate {
            Gate::Runs if !digest.runs.all_completed() => "not every run completed",
            Gate::Damage if digest.damaged > 0 || digest.lost > 0 => "the log is not whole",
            _ => continue,
        };
        writeln!(errors, "{BAD}failed{BAD:#}: {reason}")?;
        exit = Exit::Findings;
    }
    Ok(exit)
}
