//! Reviews a folder of résumés against a job posting, with two sub-agents under one budget.
//!
//! ```text
//! cargo run --example supervisor -- --help
//! ```

mod agents;
mod batch;
mod conversation;
mod eval;
mod model;
mod stand_in;
#[cfg(test)]
mod tests;
mod tools;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};
use clap::Parser;
use resilient_tools::{Cost, Observer};

use batch::Batch;
use eval::Golden;
use model::{Endpoint, Model};
use tools::Tools;

/// Reviews a folder of résumés against a job posting.
#[derive(Parser)]
#[command(name = "supervisor")]
struct Options {
    /// A folder of résumés, as UTF-8 text
    #[arg(long, default_value_os_t = sample("resumes"))]
    resumes: PathBuf,
    /// The job posting, as UTF-8 text
    #[arg(long, default_value_os_t = sample("posting.txt"))]
    posting: PathBuf,
    /// Where reports, checkpoints and the event log go
    #[arg(long, default_value_os_t = workspace().join("target/supervisor"))]
    out: PathBuf,
    /// The units that the batch may spend, over all its starts
    #[arg(long, default_value = "60")]
    budget: Cost,
    /// Review every résumé again, and count the budget from zero
    #[arg(long)]
    fresh: bool,
    /// Review afresh in the folder `eval` of --out, and score the results against the golden set
    #[arg(long)]
    eval: bool,
    /// The golden set, as JSON Lines
    #[arg(long, requires = "eval", default_value_os_t = sample("golden.jsonl"))]
    golden: PathBuf,
    /// Make the search tool fail, as if its service were down
    #[arg(long)]
    outage: bool,
    /// An OpenAI-compatible endpoint, such as http://localhost:11434/v1; its key is SUPERVISOR_KEY
    #[arg(long, requires = "model")]
    url: Option<String>,
    /// The matcher's model there
    #[arg(long, requires = "url")]
    model: Option<String>,
    /// The writer's, if it is another
    #[arg(long, requires = "url")]
    writer_model: Option<String>,
}

fn workspace() -> &'static Path {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    package.ancestors().nth(2).unwrap_or(package)
}

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("samples").join(name)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let key = env::var("SUPERVISOR_KEY").ok();
    let passed = supervise(Options::parse(), key, &mut io::stdout()).await?;
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Gives whether every résumé was reviewed or handed off or, with `--eval`, came out as expected.
async fn supervise(options: Options, key: Option<String>, screen: &mut impl Write) -> Result<bool> {
    let model = match (options.url, options.model) {
        (Some(url), Some(matcher)) => {
            let writer = options.writer_model.unwrap_or_else(|| matcher.clone());
            Model::Endpoint(Endpoint::new(&url, key, matcher, writer)?)
        }
        _ => Model::StandIn,
    };
    let golden = options.eval.then(|| Golden::read(&options.golden)).transpose()?;
    let out = if options.eval { options.out.join("eval") } else { options.out };
    let tools =
        Tools::new(&options.resumes, &options.posting, out.join("reports"), options.outage)?;
    fs::create_dir_all(tools.reports()).with_context(|| cannot("make", tools.reports()))?;
    let log = out.join("events.jsonl");
    let observer = Observer::json_lines(&log).with_context(|| cannot("open", &log))?;

    writeln!(screen, "Model: {model}\n")?;
    let batch = Batch::open(&model, &tools, &out, options.budget, &observer)?;
    let review = batch.review(options.fresh || options.eval, screen).await?;
    writeln!(screen, "\n{review}")?;
    writeln!(screen, "Reports: {}\nEvent log: {}", tools.reports().display(), log.display())?;
    if !observer.flush(Duration::from_secs(10)) || observer.lost() > 0 {
        writeln!(screen, "Some events could not be written to the log.")?;
    }
    match golden {
        Some(golden) => golden.score(&review, screen),
        None => Ok(review.is_settled()),
    }
}

fn cannot(verb: &str, path: &Path) -> String {
    format!("cannot {verb} `{}`", path.display())
}
