//! Printing each run as it ends, since a log can hold more of them than memory can.

use std::io::{self, Write};

use indicatif::ProgressBar;
use serde_json::Value;

use super::runs::{COLUMNS, Outcome};
use crate::show::grid;
use crate::show::text::{BOLD, JSON_VERSION, clean, clean_json};

/// The most runs on the page.
const MOST_KEPT: usize = 200;

/// Which runs to list.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Which {
    All,
    /// Those that did not complete
    Bad,
    None,
}

pub struct Listing {
    which: Which,
    json: bool,
    bar: ProgressBar,
    pending: String,
    pub listed: u64,
    /// For the page: the first runs that did not complete, and the first that did.
    kept: [Vec<Outcome>; 2],
}

impl Listing {
    pub fn new(which: Which, json: bool, bar: ProgressBar) -> Listing {
        let pending = match json {
            true => format!("{{\n  \"version\": {JSON_VERSION},\n  \"runs\": ["),
            false => String::new(),
        };
        Listing { which, json, bar, pending, listed: 0, kept: Default::default() }
    }

    pub fn add(&mut self, run: Outcome) -> io::Result<()> {
        if self.which == Which::None || self.which == Which::Bad && run.completed() {
            return Ok(());
        }
        let first = self.listed == 0;
        if self.json {
            self.pending += if first { "\n    " } else { ",\n    " };
            self.pending += &clean_json(&serde_json::to_string(&run)?);
        } else {
            if first {
                self.pending += &format!("{BOLD}{}{BOLD:#}\n", line(COLUMNS.map(|c| c.0.into())));
            }
            self.pending.extend([&line(run.cells()), "\n"]);
        }
        self.listed += 1;
        let kept = &mut self.kept[usize::from(run.completed())];
        if kept.len() < MOST_KEPT {
            kept.push(run);
        }
        if self.pending.len() > 64 << 10 { self.flush() } else { Ok(()) }
    }

    /// Ends the list, and the JSON object with the fields of `rest`.
    pub fn end_json(&mut self, rest: &Value) -> io::Result<()> {
        let rest = clean_json(&format!("{rest:#}"));
        self.pending += &format!("\n  ],{}\n", rest.trim_start_matches('{'));
        self.flush()
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.bar.suspend(|| anstream::stdout().write_all(self.pending.as_bytes()))?;
        self.pending.clear();
        Ok(())
    }

    pub fn kept(&self) -> impl Iterator<Item = &Outcome> {
        self.kept.iter().flatten().take(MOST_KEPT)
    }
}

fn line(cells: [String; 7]) -> String {
    let cells = cells.map(|cell| clean(&cell));
    grid::line(cells.iter().zip(COLUMNS).map(|(cell, (_, align, width))| (&**cell, align, width)))
}
