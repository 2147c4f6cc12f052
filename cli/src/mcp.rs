//! `resilient mcp`: a policy in front of an MCP server.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, anyhow, ensure};
use resilient_tools::Observer;
use resilient_tools_mcp::Proxy;

use crate::Exit;
use crate::source::{self, Source};

const EXAMPLES: &str = r#"Examples:
  resilient mcp -- npx -y @modelcontextprotocol/server-filesystem /data
  resilient mcp --policy 'retry = "fixed(1s)", idle_timeout = "30s"' -- uvx mcp-server-fetch
  resilient mcp --config overrides.toml --log events.jsonl -- python server.py"#;

/// Guard an MCP server on stdio: restart it, end its hangs, retry what is safe, and refuse loops
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[arg(long, help = format!("{}. It replaces the defaults", source::HELP))]
    policy: Option<String>,
    /// A TOML file of overrides for single tools, read again when it changes
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Add events to this file, for `resilient report`
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// The command that starts the server, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    server: Vec<OsString>,
}

pub fn run(args: &Args, json: bool) -> anyhow::Result<Exit> {
    ensure!(!json, "`--json` has no meaning for `mcp`, whose output is the protocol; remove it");
    let mut proxy = args.policy.as_deref().map_or_else(|| Ok(Proxy::new()), with_policy)?;
    if let Some(config) = &args.config {
        proxy = proxy.with_config(config)?;
    }
    let open = |path: &PathBuf| {
        Observer::json_lines(path).with_context(|| format!("cannot write {}", path.display()))
    };
    let log = args.log.as_ref().map(open).transpose()?;
    log.iter().for_each(Observer::install);

    let (program, arguments) = args.server.split_first().context("give the server's command")?;
    let mut command = Command::new(program);
    command.args(arguments);
    proxy.run(command)?;
    log.iter().for_each(Observer::uninstall);
    Ok(Exit::Fine)
}

fn with_policy(argument: &str) -> anyhow::Result<Proxy> {
    let source = Source::find(argument)?;
    source.print_notes()?;
    ensure!(
        !source.marks_effects(),
        "`write` and `idempotent` are said of single tools; move them to the `--config` file"
    );
    let (policy, options) = source.parts();
    Proxy::with_policy(policy, options).map_err(|error| {
        let causes: Vec<_> = error.__findings().iter().map(|found| &*found.message).collect();
        anyhow!("{}; only a tool's own code can give that, so remove it", causes.join("; "))
    })
}
