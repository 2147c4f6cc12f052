//! Policies that are read at run time.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use resilient_tools_policies::{Diagnostic, Options, Row, Table};

use crate::{Kind, Policy, PolicyFor};

/// A policy read from text at run time, with the same checks as a compiled one.
///
/// The text is a table, as in a policy file, or the attribute's options, such as
/// `retry = "fixed(1s)", breaker = "3/30s"`.
#[derive(Clone, Debug)]
pub struct LoadedPolicy(Arc<(Table, Options)>);

/// Why a text is not a policy. Its `Display` shows each mistake with its line.
#[derive(Clone, Debug)]
pub struct PolicyError {
    text: String,
    findings: Vec<Diagnostic>,
}

impl FromStr for LoadedPolicy {
    type Err = PolicyError;

    fn from_str(text: &str) -> Result<LoadedPolicy, PolicyError> {
        let parts = if text.contains("=>") {
            Table::parse(text).map(|table| {
                let options = Options { settings: table.settings(), ..Options::default() };
                (table, options)
            })
        } else {
            Options::parse(text).map(|options| (options.table(), options))
        };
        let error = |findings| PolicyError { text: text.to_owned(), findings };
        parts.map(|parts| LoadedPolicy(Arc::new(parts))).map_err(error)
    }
}

impl fmt::Display for PolicyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut findings = self.findings.iter();
        findings
            .try_for_each(|finding| writeln!(f, "{}", finding.render("policy", &self.text, false)))
    }
}

impl std::error::Error for PolicyError {}

/// A policy as a value: the unit type that [`policy!`](crate::policy) makes, or a [`LoadedPolicy`].
pub trait AnyPolicy: Send + Sync + 'static {
    #[doc(hidden)]
    fn options(&self) -> Options;
    #[doc(hidden)]
    fn retries(&self) -> bool;
}

/// An [`AnyPolicy`] that can decide on errors of type `E`.
pub trait AnyPolicyFor<E>: AnyPolicy {
    #[doc(hidden)]
    fn row_of(&self, error: Option<&E>, kind: Kind) -> Row<'_>;
}

impl<P: Policy + Send + Sync + 'static> AnyPolicy for P {
    fn options(&self) -> Options {
        Options { settings: P::SETTINGS, ..Options::default() }
    }

    fn retries(&self) -> bool {
        P::FACTS.retries
    }
}

impl<E, P: Policy + PolicyFor<E> + Send + Sync + 'static> AnyPolicyFor<E> for P {
    fn row_of(&self, error: Option<&E>, kind: Kind) -> Row<'_> {
        crate::call::row_of::<P, E>(error, kind)
    }
}

impl AnyPolicy for LoadedPolicy {
    fn options(&self) -> Options {
        self.0.1.clone()
    }

    fn retries(&self) -> bool {
        self.0.0.facts().retries
    }
}

impl<E> AnyPolicyFor<E> for LoadedPolicy {
    fn row_of(&self, _: Option<&E>, kind: Kind) -> Row<'_> {
        self.0.0.row(kind)
    }
}
