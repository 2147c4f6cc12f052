//! The `resilient` command: see what a policy will do, and what it did.

#![forbid(unsafe_code)]

mod attribute;
mod check;
mod explain;
mod mcp;
mod report;
mod show;
mod simulate;
mod source;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use resilient_tools::PolicyError;

use crate::show::text::{BAD, clean_but};
use crate::source::Mistakes;

const AFTER_HELP: &str = r#"Examples:
  resilient check policies/*.policy
  resilient explain Http
  resilient simulate 'breaker = "3/15s"' --every 2s --for 100s --outage 10s..60s
  resilient report events.jsonl --html report.html
  resilient mcp -- npx -y some-server

Exit codes:
  0  all is well
  1  a policy has mistakes, or --min-success or --fail-on was not met
  2  the command could not do its work: wrong arguments, or a file that it cannot read or write"#;

/// Check, explain and simulate the policies of resilient-tools, report on its event logs, and guard
/// MCP servers
#[derive(Parser)]
#[command(name = "resilient", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON object instead of text
    #[arg(long, global = true, display_order = 100)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    Check(check::Args),
    Explain(explain::Args),
    Simulate(Box<simulate::Args>),
    Report(report::Args),
    Mcp(mcp::Args),
}

/// How a command ended. The value is its exit code.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Fine = 0,
    Findings = 1,
    Trouble = 2,
    /// What a shell reports for a program whose reader has gone, as with `| head`.
    BrokenPipe = 141,
}

fn main() -> ExitCode {
    let Cli { command, json } = Cli::parse();
    let ended = match command {
        Command::Check(args) => check::run(&args, json),
        Command::Explain(args) => explain::run(&args, json),
        Command::Simulate(args) => simulate::run(&args, json),
        Command::Report(args) => report::run(&args, json),
        Command::Mcp(args) => mcp::run(&args, json),
    };
    ExitCode::from(ended.unwrap_or_else(|error| fail(&error, json)) as u8)
}

fn fail(error: &anyhow::Error, json: bool) -> Exit {
    if let Some(mistakes) = error.downcast_ref::<Mistakes>() {
        return check::show_mistakes(mistakes, json).unwrap_or(Exit::Findings);
    }
    let cause = error.downcast_ref::<io::Error>();
    if cause.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe) {
        return Exit::BrokenPipe;
    }
    // A mistake in a config file shows its line, under the message.
    let kept: &[char] = if error.is::<PolicyError>() { &['\n'] } else { &[] };
    let told = clean_but(&format!("{error:#}"), kept);
    // There is nowhere left to say that this failed.
    let _ = writeln!(anstream::stderr(), "{BAD}error{BAD:#}: {told}");
    Exit::Trouble
}
