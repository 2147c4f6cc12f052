//! From a command-line argument to a checked policy.

use std::fmt;
use std::path::Path;

use anyhow::{anyhow, bail};
use resilient_tools::{LoadedPolicy, PolicyError, Tool};
use resilient_tools_policies::{Diagnostic, Options, Span, Table, nearest, read_file, shipped};

/// What diagnostics call a policy that was given as text.
const TEXT: &str = "<argument>";

pub const HELP: &str = "A policy file, a shipped policy (Transient, Http, Llm, Adaptive, Agentic, \
                        Supervisor), the attribute's options or a table as text, or `none`";

/// A policy that has passed the compiler's checks.
pub struct Source {
    pub name: String,
    pub table: Table,
    /// The attribute's own, which win over the table's settings.
    pub options: Options,
    policy: LoadedPolicy,
    /// The options that stood beside `policy = …`.
    beside: String,
}

/// What is wrong with a policy.
#[derive(Debug)]
pub struct Mistakes {
    pub name: String,
    pub text: String,
    pub findings: Vec<Diagnostic>,
}

impl fmt::Display for Mistakes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} has mistakes", self.name)
    }
}

impl std::error::Error for Mistakes {}

impl Source {
    /// Reads a file if there is one of this name, or else a shipped policy, or else text.
    ///
    /// A policy that was read and is wrong gives [`Mistakes`].
    pub fn find(argument: &str) -> anyhow::Result<Source> {
        if !argument.contains('=') || Path::new(argument).exists() {
            return Source::named(argument);
        }
        let text = without_brackets(argument);
        let source = match named_policy(text) {
            _ if Table::is_meant(text) => Source::table(TEXT, text)?,
            Some((place, name)) => Source::named(name)?.beside(text, place)?,
            None => {
                let options = Options::parse(text).map_err(Mistakes::of(TEXT, text))?;
                Source::new(TEXT, text, options.table(), options)?
            }
        };
        Ok(Source { name: text.split_whitespace().collect::<Vec<_>>().join(" "), ..source })
    }

    /// Reads a file as `policy = "…"` does.
    pub fn file(path: &Path) -> anyhow::Result<Source> {
        let name = path.display().to_string();
        let text = read_file(path).map_err(|finding| {
            let help = finding.help.map(|help| format!("; {help}")).unwrap_or_default();
            anyhow!("{name}: {}{help}", finding.message)
        })?;
        Ok(Source::table(&name, &text)?)
    }

    /// A tool with this policy and fresh state, whose calls show their arguments and results.
    pub fn tool(&self) -> Result<Tool, PolicyError> {
        let tool = Tool::builder("service").options(&self.beside).with_arguments().with_results();
        let tool = if self.table.facts().fallback { tool.with_fallback() } else { tool };
        tool.build(self.policy.clone())
    }

    fn named(name: &str) -> anyhow::Result<Source> {
        let path = Path::new(name);
        if path.exists() && !path.is_dir() {
            return Source::file(path);
        }
        if let Some(text) = shipped::text(name) {
            return Ok(Source::table(name, text)?);
        }
        if name.eq_ignore_ascii_case("none") {
            return Ok(Source::table(name, "_ => fail")?);
        }
        let names: Vec<_> = shipped::ALL.iter().map(|(name, _)| name.to_lowercase()).collect();
        let help = match nearest(name, names.iter().map(String::as_str)) {
            Some(name) => format!("did you mean `{name}`?"),
            None => format!(
                "give a file, one of `{}`, or options such as 'retry = \"fixed(1s)\"'",
                names.join("`, `")
            ),
        };
        bail!("`{name}` is neither a file nor a shipped policy; {help}")
    }

    fn table(name: &str, text: &str) -> Result<Source, Mistakes> {
        let table = Table::parse(text).map_err(Mistakes::of(name, text))?;
        Source::new(name, text, table, Options::default())
    }

    fn new(name: &str, text: &str, table: Table, options: Options) -> Result<Source, Mistakes> {
        let policy = text.parse().map_err(|error| Mistakes::refused(name, text, &error))?;
        Ok(Source { name: name.to_owned(), table, options, policy, beside: String::new() })
    }

    /// This table under the options of an attribute, which names it at `place`.
    fn beside(mut self, text: &str, place: Span) -> Result<Source, Mistakes> {
        self.beside = text.to_owned();
        self.beside.replace_range(place.clone(), &" ".repeat(place.len()));
        self.options = Options::parse(&self.beside).map_err(Mistakes::of(TEXT, text))?;
        self.tool().map_err(|error| Mistakes::refused(TEXT, text, &error))?;
        Ok(self)
    }
}

impl Mistakes {
    fn of(name: &str, text: &str) -> impl FnOnce(Vec<Diagnostic>) -> Mistakes {
        move |findings| Mistakes { name: name.to_owned(), text: text.to_owned(), findings }
    }

    /// The first reason that the library gives for refusing a policy as a whole.
    fn refused(name: &str, text: &str, error: &PolicyError) -> Mistakes {
        let error = error.to_string();
        let mut paragraphs = error.split("\n\n").map(|p| p.split_once(": ").map_or(p, |p| p.1));
        let mut finding = Diagnostic::new(0..text.len(), paragraphs.next().unwrap_or_default());
        finding.help = paragraphs.next().map(str::to_owned);
        Mistakes::of(name, text)(vec![finding])
    }
}

/// The options of a whole attribute that was pasted in, whose `#` would start a comment.
fn without_brackets(text: &str) -> &str {
    let Some(attribute) = text.trim().strip_prefix("#[") else { return text };
    let options = attribute.split_once('(').map(|(_, options)| options);
    options.map_or(attribute, |options| options.strip_suffix(")]").unwrap_or(options))
}

/// Where `policy = …,` stands among an attribute's options, and the file or type that it names.
fn named_policy(text: &str) -> Option<(Span, &str)> {
    let (mut start, mut quoted) = (0, false);
    let ends_option = |c| {
        quoted ^= c == '"';
        c == ',' && !quoted
    };
    text.split_inclusive(ends_option).find_map(|option| {
        start += option.len();
        let (_, value) = option.split_once('=').filter(|(name, _)| name.trim() == "policy")?;
        let value = value.trim_end_matches(',').trim();
        let name = match value.strip_prefix('"') {
            Some(path) => path.trim_end_matches('"'),
            None => value.rsplit("::").next()?,
        };
        Some((start - option.len()..start, name))
    })
}
