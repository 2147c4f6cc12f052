//! A page that needs no other file, and the pictures as files of their own.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use html_escape::encode_text;

use super::charts::Chart;
use super::grid::{Align, Grid};
use super::text::clean;

/// Where to write besides the terminal.
#[derive(clap::Args)]
#[command(next_help_heading = "Files")]
pub struct Files {
    /// Write a self-contained page, with pictures
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the pictures into this folder, as timeline.svg, waits.svg and steps.svg
    #[arg(long, value_name = "FOLDER")]
    svg: Option<PathBuf>,
}

impl Files {
    /// Refuses, before any long work, a page that has no folder or would replace an input.
    pub fn check<'a>(&self, mut inputs: impl Iterator<Item = &'a Path>) -> anyhow::Result<()> {
        let Some(page) = &self.html else { return Ok(()) };
        if let Ok(page) = page.canonicalize()
            && inputs.any(|input| input.canonicalize().is_ok_and(|input| input == page))
        {
            bail!("--html would overwrite the input {}; choose another name", page.display());
        }
        match page.parent() {
            Some(folder) if folder != Path::new("") && !folder.is_dir() => {
                bail!("cannot write {}: there is no folder {}", page.display(), folder.display())
            }
            _ => Ok(()),
        }
    }

    /// Writes what was asked for. The page is made only if anything was.
    pub fn write(&self, page: impl FnOnce() -> anyhow::Result<Page>) -> anyhow::Result<()> {
        if self.html.is_none() && self.svg.is_none() {
            return Ok(());
        }
        let page = page()?;
        let cannot = |path: &Path| format!("cannot write {}", path.display());
        if let Some(path) = &self.html {
            fs::write(path, page.html + "</main></body></html>\n").with_context(|| cannot(path))?;
        }
        if let Some(folder) = &self.svg {
            fs::create_dir_all(folder).with_context(|| cannot(folder))?;
            for chart in page.charts {
                let path = folder.join(chart.name).with_extension("svg");
                fs::write(&path, chart.svg).with_context(|| cannot(&path))?;
            }
        }
        Ok(())
    }
}

/// Everything that it is given stays text.
pub struct Page {
    html: String,
    charts: Vec<Chart>,
}

impl Page {
    pub fn new(title: &str) -> Page {
        let mut page = Page { html: include_str!("head.html").to_owned(), charts: Vec::new() };
        page.element("title", title);
        page.html += "</head><body><main>\n";
        page.element("h1", title);
        page
    }

    pub fn heading(&mut self, text: &str) {
        self.element("h2", text);
    }

    pub fn paragraph(&mut self, text: &str) {
        self.element("p", text);
    }

    pub fn grid(&mut self, grid: &Grid) {
        self.html += "<div class=\"scroll\"><table>\n";
        let rows = grid.rows.iter().map(|row| ("td", row));
        for (tag, row) in [("th", &grid.head)].into_iter().chain(rows) {
            self.html += "<tr>";
            for (cell, align) in row.iter().zip(&grid.aligns) {
                let class = if *align == Align::Right { " class=\"number\"" } else { "" };
                self.html += &format!("<{tag}{class}>{}</{tag}>", encode_text(cell));
            }
            self.html += "</tr>\n";
        }
        self.html += "</table></div>\n";
    }

    pub fn chart(&mut self, chart: Chart) {
        self.heading(chart.title);
        self.paragraph(&chart.note);
        self.html += &format!("<figure aria-label=\"{}\">{}</figure>\n", chart.title, chart.svg);
        self.charts.push(chart);
    }

    fn element(&mut self, tag: &str, text: &str) {
        self.html += &format!("<{tag}>{}</{tag}>\n", encode_text(&clean(text)));
    }
}
