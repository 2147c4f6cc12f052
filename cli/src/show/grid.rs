//! A table of text, for the terminal and the page alike.

use std::fmt;

use unicode_width::UnicodeWidthStr;

use super::text::{BOLD, clean};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Align {
    Left,
    Right,
}

/// Its cells hold no control characters.
pub struct Grid {
    pub(super) aligns: Vec<Align>,
    pub(super) head: Vec<String>,
    pub(super) rows: Vec<Vec<String>>,
}

impl Grid {
    pub fn new<'a>(columns: impl IntoIterator<Item = (&'a str, Align)>) -> Grid {
        let (head, aligns) = columns.into_iter().map(|(name, align)| (clean(name), align)).unzip();
        Grid { aligns, head, rows: Vec::new() }
    }

    pub fn push(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(cells.into_iter().map(|cell| clean(&cell)).collect());
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }
}

/// One line of a table. A cell that is wider than its column pushes the others along.
pub fn line<'a>(cells: impl Iterator<Item = (&'a str, Align, usize)>) -> String {
    let mut line = String::new();
    for (cell, align, width) in cells {
        let padding = " ".repeat(width.saturating_sub(cell.width()));
        line.extend(match align {
            Align::Left => [cell, &padding, "  "],
            Align::Right => [&padding, cell, "  "],
        });
    }
    line.truncate(line.trim_end().len());
    line
}

impl fmt::Display for Grid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widest = |column: usize| {
            let cells = self.rows.iter().chain([&self.head]).map(|row| row[column].width());
            cells.max().unwrap_or(0).min(48)
        };
        let widths: Vec<_> = (0..self.head.len()).map(widest).collect();
        let laid_out = |row: &[String]| {
            line(row.iter().enumerate().map(|(i, cell)| (&**cell, self.aligns[i], widths[i])))
        };
        writeln!(f, "{BOLD}{}{BOLD:#}", laid_out(&self.head))?;
        self.rows.iter().try_for_each(|row| writeln!(f, "{}", laid_out(row)))
    }
}
