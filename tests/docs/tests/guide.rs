//! Runs each version of the guide's program, and compares what it prints with what the guide shows.
//!
//! Each run is a process of its own, as it is for a reader, and all share one folder. This file has
//! no test harness, whose lines would mix with the program's.

use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};

/// What the guide tells its reader to do.
enum Step {
    Write { name: &'static str, text: &'static str },
    Run { main: fn() -> Result<()>, output: &'static str },
}

include!(concat!(env!("OUT_DIR"), "/guide.rs"));

/// Tells a child process which step it is.
const STEP: &str = "GUIDE_STEP";

fn main() -> Result<()> {
    if let Ok(number) = env::var(STEP)
        && let Step::Run { main, .. } = STEPS[number.parse::<usize>()?]
    {
        return main();
    }

    let folder = tempfile::tempdir()?;
    let mut runs = 0;
    for (number, step) in STEPS.iter().enumerate() {
        match step {
            Step::Write { name, text } => fs::write(folder.path().join(name), text)?,
            Step::Run { output, .. } => {
                let mut program = Command::new(env::current_exe()?);
                let ran = program.env(STEP, number.to_string()).current_dir(&folder).output()?;
                ensure!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
                let printed = String::from_utf8(ran.stdout)?;
                let agrees = match output.strip_prefix('…') {
                    Some(end) => printed.ends_with(end),
                    None => printed == *output,
                };
                ensure!(agrees, "the guide shows\n{output}\nbut the program printed\n{printed}");
                runs += 1;
            }
        }
    }
    ensure!(runs > 0, "the guide runs nothing");
    let log = fs::read_to_string(folder.path().join("events.jsonl"))?;
    ensure!(log.contains(r#""event":"refused""#), "the guide's log has no refusal:\n{log}");
    println!("the guide's {runs} runs print what it shows");
    Ok(())
}
