//! Each test starts the program as a user would, on a copy of the samples.

mod batch;
mod endpoint;

use std::fs;
use std::path::PathBuf;

use clap::Parser;
use resilient_tools::Event;
use tempfile::TempDir;

use crate::{Options, sample, supervise};

struct Desk(TempDir);

struct Start {
    passed: bool,
    screen: String,
    events: Vec<Event>,
}

impl Desk {
    /// A folder with the sample résumés of these candidates.
    fn with(candidates: &str) -> Desk {
        let desk = Desk(tempfile::tempdir().unwrap());
        fs::create_dir(desk.path("resumes")).unwrap();
        for letter in candidates.chars() {
            let name = format!("resumes/candidate-{letter}.txt");
            fs::copy(sample(&name), desk.path(&name)).unwrap();
        }
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        fs::write(self.path(name), contents).unwrap();
        self.path(name).to_str().unwrap().to_owned()
    }

    fn report(&self, candidate: char) -> Option<String> {
        fs::read_to_string(self.path(&format!("out/reports/candidate-{candidate}.txt.md"))).ok()
    }

    async fn try_start(&self, more: &[&str]) -> anyhow::Result<Start> {
        let (resumes, out) = (self.path("resumes"), self.path("out"));
        let folders = ["--resumes", resumes.to_str().unwrap(), "--out", out.to_str().unwrap()];
        let options = Options::try_parse_from([&["supervisor"], &folders[..], more].concat())?;
        let mut screen = Vec::new();
        let passed = supervise(options, Some("test-key".into()), &mut screen).await?;

        let screen = String::from_utf8(screen)?;
        let log = screen.lines().find_map(|line| line.strip_prefix("Event log: ")).unwrap();
        let lines = fs::read_to_string(log)?;
        let events = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        fs::remove_file(log)?;
        Ok(Start { passed, screen, events })
    }

    async fn start(&self, more: &[&str]) -> Start {
        self.try_start(more).await.unwrap()
    }
}

impl Start {
    #[track_caller]
    fn shows(&self, text: &str) -> &Start {
        assert!(self.screen.contains(text), "no {text:?} in:\n{}", self.screen);
        self
    }

    /// What the progress lines say of each résumé.
    fn verdicts(&self) -> Vec<&str> {
        let progress = self.screen.lines().filter(|line| line.starts_with('['));
        progress.map(|line| line.split_once(": ").unwrap().1).collect()
    }

    /// The names of a tool's events.
    fn events_of(&self, tool: &str) -> Vec<&'static str> {
        let events = self.events.iter().filter(|event| event.tool() == Some(tool));
        events.map(|event| event.what().name()).collect()
    }

    /// A row of the ledger: its tokens and its cost.
    fn spent(&self, tier: &str) -> (u64, resilient_tools::Cost) {
        let row = self.screen.lines().find(|line| line.starts_with(tier)).unwrap();
        let cells: Vec<_> = row.split_whitespace().collect();
        let tokens = cells[1..4].iter().map(|cell| cell.parse::<u64>().unwrap()).sum();
        (tokens, cells[4].parse().unwrap())
    }
}
