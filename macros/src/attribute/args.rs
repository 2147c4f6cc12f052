//! The attribute's options, each with the place where it was written.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use resilient_tools_policies::{Options, Table, nearest};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::spanned::Spanned;
use syn::{Expr, Lit, Token};

use super::{Mistakes, mistake};
use crate::table;

/// Each option, and how it is written.
const USAGE: &[(&str, &str)] = &[
    ("retry", r#"retry = "backoff(0.1, 10, full_jitter)""#),
    ("attempts", "attempts = 5"),
    ("breaker", r#"breaker = "3/30s""#),
    ("loop_guard", "loop_guard = 3"),
    ("ignore", "ignore(argument)"),
    ("timeout", r#"timeout = "10s""#),
    ("deadline", r#"deadline = "1m""#),
    ("max_retry_after", r#"max_retry_after = "60s""#),
    ("policy", "policy = Name"),
    ("classify", "classify = function"),
    ("fallback", "fallback = function"),
    ("on_stop", "on_stop = function"),
    ("unstoppable", "unstoppable"),
    ("write", "write"),
    ("idempotent", "idempotent"),
    ("before", "before(argument = function)"),
    ("after", "after = function"),
    ("reduce_context", "reduce_context(argument = function)"),
    ("models", "models(model = CHAIN)"),
    ("max_calls", "max_calls = 8"),
    ("rate_limit", r#"rate_limit = "10/s""#),
    ("concurrency", "concurrency = 8"),
    ("hedge", r#"hedge = "200ms""#),
    ("retry_budget", r#"retry_budget = "20%""#),
    ("key", "key = host"),
    ("cancel", "cancel = token.cancelled()"),
    ("borrow", "borrow(argument)"),
    ("retry_nested", "retry_nested"),
    ("name", r#"name = "search""#),
    ("crate", "crate = path"),
];

/// The options whose state can be shared, by giving an expression in place of a literal.
const SHAREABLE: &[&str] = &["breaker", "rate_limit", "concurrency", "retry_budget"];

#[derive(Default)]
pub struct Args {
    /// The options whose values are literals.
    pub options: Options,
    pub policy: Option<Policy>,
    pub name: Option<String>,
    krate: Option<syn::Path>,
    given: Vec<Given>,
}

pub enum Policy {
    /// A type, which only const assertions can look into.
    Named(syn::Path),
    /// A file's table, and the item that makes editing it rebuild.
    File(Table, TokenStream),
}

struct Given {
    name: &'static str,
    span: Span,
    value: Value,
}

enum Value {
    /// A flag, or a literal that went into a field.
    Taken,
    Expr(Box<Expr>),
    Names(Vec<Ident>),
    Pairs(Vec<(Ident, Expr)>),
}

impl Args {
    /// Where the option was given, if it was.
    pub fn span(&self, name: &str) -> Option<Span> {
        self.find(name).map(|given| given.span)
    }

    pub fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    pub fn has_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.has(name))
    }

    pub fn expr(&self, name: &str) -> Option<&Expr> {
        if let Value::Expr(expr) = &self.find(name)?.value { Some(expr) } else { None }
    }

    pub fn names(&self, name: &str) -> &[Ident] {
        match self.find(name) {
            Some(Given { value: Value::Names(names), .. }) => names,
            _ => &[],
        }
    }

    pub fn pairs(&self, name: &str) -> &[(Ident, Expr)] {
        match self.find(name) {
            Some(Given { value: Value::Pairs(pairs), .. }) => pairs,
            _ => &[],
        }
    }

    /// The arguments that hooks rewrite.
    pub fn rewritten(&self) -> impl Iterator<Item = &Ident> {
        self.pairs("before").iter().chain(self.pairs("reduce_context")).map(|(name, _)| name)
    }

    /// Whether the arguments are needed after an attempt, so that each attempt gets its own.
    pub fn repeats(&self) -> bool {
        self.has_any(&["retry", "policy", "hedge", "fallback"])
    }

    /// The path to the runtime.
    pub fn krate(&self) -> TokenStream {
        self.krate.as_ref().map_or_else(|| quote!(::resilient_tools), ToTokens::to_token_stream)
    }

    fn find(&self, name: &str) -> Option<&Given> {
        self.given.iter().find(|given| given.name == name)
    }

    /// Reads one option. `Err` means that the rest cannot be read either.
    fn read(&mut self, input: ParseStream<'_>, mistakes: &mut Mistakes) -> syn::Result<()> {
        let word = input.call(Ident::parse_any).map_err(|error| {
            mistake(
                error.span(),
                "expected the name of an option",
                format!("write `{}`", USAGE[0].1),
            )
        })?;
        let &(name, usage) = lookup(&word)?;
        let span = word.span();
        let misuse = |at: Span, cause: &str| {
            mistake(at, format!("`{name}` {cause}"), format!("write it as `{usage}`"))
        };

        let value = match usage[name.len()..].chars().next() {
            None if input.is_empty() || input.peek(Token![,]) => Ok(Value::Taken),
            None => return Err(misuse(input.span(), "takes no value")),
            Some('(') => {
                let pairs = usage.contains('=');
                let cause = match pairs {
                    true => "takes a name, `=` and a value, in parentheses",
                    false => "takes one or more names of arguments, in parentheses",
                };
                Ok(list(input, pairs).ok().flatten().ok_or_else(|| misuse(span, cause))?)
            }
            Some(_) => {
                let value = input.parse::<Token![=]>().and_then(|_| input.parse::<Expr>());
                let value = value.map_err(|_| misuse(span, "needs a value"))?;
                self.take(name, ungroup(value), &misuse)
            }
        };
        match value {
            _ if self.has(name) => {
                mistakes.add(mistake(
                    span,
                    format!("`{name}` is given twice"),
                    "remove one of them",
                ));
            }
            Ok(value) => self.given.push(Given { name, span, value }),
            Err(error) => mistakes.add(error),
        }
        if input.is_empty() || input.parse::<Token![,]>().is_ok() {
            return Ok(());
        }
        Err(mistake(input.span(), "expected `,`", "a comma separates one option from the next"))
    }

    /// Takes the value of a `name = value` option.
    fn take(
        &mut self,
        name: &str,
        value: Expr,
        misuse: &dyn Fn(Span, &str) -> syn::Error,
    ) -> syn::Result<Value> {
        let (span, text) = (value.span(), literal_text(&value));
        match (name, value, text) {
            (_, _, Some(text)) if Options::NAMES.contains(&name) => {
                self.options.set(name, &text).map_err(|finding| syn::Error::new(span, finding))?;
            }
            ("retry", Expr::Call(_), _) => return Err(misuse(span, "takes its rule in quotes")),
            (_, Expr::Binary(_), _) if SHAREABLE.contains(&name) => {
                return Err(misuse(span, "takes its rule in quotes"));
            }
            (_, value, None) if SHAREABLE.contains(&name) => return Ok(Value::Expr(value.into())),
            _ if Options::NAMES.contains(&name) => {
                return Err(misuse(span, "takes a literal, so that it is checked as it compiles"));
            }
            ("key" | "cancel", value, _) => return Ok(Value::Expr(value.into())),
            ("name", Expr::Lit(syn::ExprLit { lit: Lit::Str(_), .. }), Some(text))
                if !text.trim().is_empty() =>
            {
                self.name = Some(text);
            }
            ("name", ..) => return Err(misuse(span, "takes a string that is not empty")),
            ("policy", Expr::Lit(syn::ExprLit { lit: Lit::Str(path), .. }), _) => {
                let (table, tracker) = table::load(&path)?;
                self.policy = Some(Policy::File(table, tracker));
            }
            ("policy", Expr::Path(named), _) => self.policy = Some(Policy::Named(named.path)),
            ("policy", ..) => return Err(misuse(span, "takes a policy's type, or a file's path")),
            ("crate", Expr::Path(krate), _) => self.krate = Some(krate.path),
            (_, value @ Expr::Path(_), _) => return Ok(Value::Expr(value.into())),
            _ => return Err(misuse(span, "takes a path, with no quotes and no call")),
        }
        Ok(Value::Taken)
    }
}

impl Parse for Args {
    fn parse(input: ParseStream<'_>) -> syn::Result<Args> {
        let (mut args, mut mistakes) = (Args::default(), Mistakes::default());
        while !input.is_empty() {
            if let Err(error) = args.read(input, &mut mistakes) {
                mistakes.add(error);
                break;
            }
        }
        args.options.fallback = args.has("fallback");
        mistakes.or(args)
    }
}

fn lookup(word: &Ident) -> syn::Result<&'static (&'static str, &'static str)> {
    let text = word.unraw().to_string();
    USAGE.iter().find(|(name, _)| name.eq_ignore_ascii_case(&text)).ok_or_else(|| {
        let names = || USAGE.iter().map(|(name, _)| *name);
        let fix = match nearest(&text, names()) {
            Some(name) => format!("did you mean `{name}`?"),
            None => format!("the options are {}", names().collect::<Vec<_>>().join(", ")),
        };
        mistake(word.span(), format!("unknown option `{text}`"), fix)
    })
}

/// Reads `(a, b)`, or with `pairs`, `(a = x, b = y)`. `None` if the list is empty.
fn list(input: ParseStream<'_>, pairs: bool) -> syn::Result<Option<Value>> {
    let items;
    syn::parenthesized!(items in input);
    if items.is_empty() {
        return Ok(None);
    }
    if !pairs {
        let names = items.parse_terminated(Ident::parse_any, Token![,])?;
        return Ok(Some(Value::Names(names.into_iter().collect())));
    }
    let pair = |input: ParseStream<'_>| {
        let name = input.parse()?;
        input.parse::<Token![=]>()?;
        Ok((name, input.parse()?))
    };
    Ok(Some(Value::Pairs(items.parse_terminated(pair, Token![,])?.into_iter().collect())))
}

/// Looks through the invisible group around a `macro_rules!` argument.
fn ungroup(expr: Expr) -> Expr {
    if let Expr::Group(group) = expr { ungroup(*group.expr) } else { expr }
}

/// A string's contents or a number's text.
pub fn literal_text(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. }) => Some(text.value()),
        Expr::Lit(number) => Some(number.lit.to_token_stream().to_string()),
        Expr::Group(group) => literal_text(&group.expr),
        Expr::Unary(syn::ExprUnary { op: syn::UnOp::Neg(_), expr, .. }) => {
            Some(format!("-{}", literal_text(expr)?))
        }
        _ => None,
    }
}
