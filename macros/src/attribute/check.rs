//! Mistakes in how options go together, and in how they fit the function.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use resilient_tools_policies::{Table, nearest};
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{ReturnType, Type};

use super::args::{Args, Policy};
use super::function::{Function, declared_output};
use super::{Mistakes, mistake};

/// Options that do nothing without one of some others.
const NEEDS: &[(&str, &[&str])] = &[
    ("attempts", &["retry", "policy", "hedge"]),
    ("retry_budget", &["retry", "policy", "hedge"]),
    ("retry_nested", &["retry", "policy"]),
    ("reduce_context", &["policy"]),
    ("ignore", &["loop_guard"]),
    (
        "key",
        &["breaker", "rate_limit", "concurrency", "retry_budget", "loop_guard", "models", "policy"],
    ),
];

/// The options that can end a call with a `Stop`.
const STOPPERS: &[&str] = &[
    "breaker",
    "loop_guard",
    "timeout",
    "deadline",
    "max_calls",
    "rate_limit",
    "concurrency",
    "models",
    "cancel",
    "on_stop",
];

/// Types that are surely no alias of `Result`.
const NOT_RESULTS: &[&str] = &[
    "Option", "String", "Vec", "Box", "bool", "char", "f32", "f64", "i8", "i16", "i32", "i64",
    "i128", "isize", "u8", "u16", "u32", "u64", "u128", "usize",
];

const MAKE_IDEMPOTENT: &str = "add `idempotent` if running it twice is safe, as when it sends \
                               `attempt::idempotency_key()`; otherwise do not run it again";

pub fn check(args: &Args, function: &Function) -> syn::Result<()> {
    check_signature(function)?;
    let mut mistakes = Mistakes::default();
    check_options(args, function, &mut mistakes);
    check_names(args, function, &mut mistakes);
    if args.repeats() {
        check_borrows(args, function, &mut mistakes);
    }
    // Contradictions in the table matter only once the options themselves make sense.
    mistakes.or(())?;

    let mut mistakes = Mistakes::default();
    let table = if let Some(Policy::File(table, _)) = &args.policy { Some(table) } else { None };
    for (name, finding) in args.options.check(table) {
        mistakes.add(syn::Error::new(args.span(name).unwrap_or(Span::call_site()), finding));
    }
    for demand in demands(args, function) {
        if table.is_some_and(demand.broken_by) {
            mistakes.add(mistake(demand.span, demand.cause, demand.fix));
        }
    }
    mistakes.or(())
}

fn check_signature(function: &Function) -> syn::Result<()> {
    let signature = &function.signature;
    if let Some(keyword) = signature.constness {
        return Err(mistake(
            keyword.span,
            "a `const fn` cannot wait or keep state",
            "remove `const`",
        ));
    }
    if let ReturnType::Type(_, ty) = &signature.output
        && !function.is_async()
        && declared_output(ty).is_some()
    {
        return Err(mistake(
            ty.span(),
            "this function returns a future, but does not end in an async block to run",
            "make it an `async fn`, or end it in `async move { .. }` or `Box::pin(async move { .. })`",
        ));
    }
    let returns_result = match &function.result {
        Some(Type::Path(named)) => {
            let last = named.path.segments.last();
            !last.is_some_and(|last| NOT_RESULTS.iter().any(|name| last.ident == name))
        }
        Some(Type::Macro(_)) => true,
        Some(Type::Infer(_)) => function.body.around().is_some(),
        _ => false,
    };
    if returns_result {
        return Ok(());
    }
    let cause = "a `#[resilient]` function must return a `Result`";
    let fix = "return `Result<T, E>`, so that there is an error to recover from";
    Err(mistake(function.result_span(), cause, fix))
}

fn check_options(args: &Args, function: &Function, mistakes: &mut Mistakes) {
    let mut blame = |option: &str, cause: String, fix: &str| {
        if let Some(span) = args.span(option) {
            mistakes.add(mistake(span, cause, fix));
        }
    };
    for (option, needs) in
        NEEDS.iter().filter(|(option, needs)| args.has(option) && !args.has_any(needs))
    {
        let one_of = if needs.len() > 1 { "one of " } else { "" };
        let fix = format!("remove it, or add {one_of}`{}`", needs.join("`, `"));
        blame(option, format!("`{option}` has no effect here"), &fix);
    }
    if args.has("policy") {
        let fix =
            "`retry` stands for a table of its own; move it into the policy's `transient` row";
        blame("retry", "`retry` and `policy` cannot both be given".into(), fix);
    }
    if !function.is_async() {
        let fix = "make the function `async`, or use `deadline` and pass `attempt::time_left()` \
                   to the blocking client";
        blame("timeout", "`timeout` cannot interrupt a sync function".into(), fix);
        blame("hedge", "`hedge` cannot race a sync function".into(), "make the function `async`");
    }
    if args.has("unstoppable") {
        for option in STOPPERS {
            let fix =
                "remove `unstoppable`, and implement `From<Stop>` for the error or give `on_stop`";
            blame(
                option,
                format!(
                    "`{option}` is for a call that can be stopped, but this one is `unstoppable`"
                ),
                fix,
            );
        }
    }
    if is_unrepeatable(args) && args.options.settings.attempts != Some(1) {
        for option in ["retry", "hedge"] {
            blame(option, format!("`{option}` would run a `write` again"), MAKE_IDEMPOTENT);
        }
    }
}

fn is_unrepeatable(args: &Args) -> bool {
    args.has("write") && !args.has("idempotent")
}

fn check_names(args: &Args, function: &Function, mistakes: &mut Mistakes) {
    let named = args.names("ignore").iter().chain(args.names("borrow")).chain(args.rewritten());
    for name in named.filter(|name| function.binder(name).is_none()) {
        let bindings = function.parameters.iter().flat_map(|parameter| &parameter.bindings);
        let known: Vec<_> = bindings.map(ToString::to_string).collect();
        let fix = match nearest(&name.to_string(), known.iter().map(String::as_str)) {
            _ if name == "self" => "leave it out: `self` is always lent, and never compared".into(),
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None if known.is_empty() => "the function has no arguments".into(),
            None => format!("its arguments are `{}`", known.join("`, `")),
        };
        mistakes.add(mistake(name.span(), format!("no argument is called `{name}`"), fix));
    }

    let models = args.pairs("models").iter().map(|(name, _)| name);
    for name in args.names("borrow").iter().chain(models.clone()) {
        if function.binder(name).is_some_and(|parameter| !parameter.is_plain()) {
            let fix = "give the argument a name of its own, and destructure it in the body";
            mistakes.add(mistake(
                name.span(),
                format!("`{name}` is only part of an argument"),
                fix,
            ));
        }
    }
    for name in models.skip(1) {
        let fix = "put all that belongs to a model in one struct";
        mistakes.add(mistake(name.span(), "a tool has one chain of models", fix));
    }
}

fn check_borrows(args: &Args, function: &Function, mistakes: &mut Mistakes) {
    let mut mutable = Vec::new();
    if let (Some(lifetime), Some(receiver)) =
        (function.mutable_receiver(), function.signature.receiver())
    {
        mutable.push((receiver.self_token.span, lifetime, true));
    }
    // An elided lifetime in the result is that of `&self`, if there is one.
    let elides = function.signature.receiver().is_none();
    for parameter in function.parameters.iter().filter(|parameter| parameter.is_mutable_reference())
    {
        let lifetime = parameter.reference().and_then(|reference| reference.lifetime.as_ref());
        mutable.push((parameter.pattern.span(), lifetime, elides));
    }

    let mut borrowed = Lifetimes::default();
    if let Some(result) = &function.result {
        borrowed.visit_type_mut(&mut result.clone());
    }
    for (span, lifetime, elides) in mutable {
        let named = lifetime.is_some_and(|lifetime| borrowed.named.contains(&lifetime.ident));
        if args.has("hedge") {
            let fix = "take it by `&` or by value, or remove `hedge`";
            mistakes.add(mistake(span, "two hedged attempts cannot share a `&mut` argument", fix));
        } else if named || elides && borrowed.elided {
            let cause = "the result borrows from this `&mut` argument, which a later attempt or \
                         the fallback needs too";
            mistakes.add(mistake(
                span,
                cause,
                "return an owned value, or take the argument by `&`",
            ));
        }
    }
}

/// The lifetimes in a type.
#[derive(Default)]
struct Lifetimes {
    named: Vec<syn::Ident>,
    elided: bool,
}

impl VisitMut for Lifetimes {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        self.elided |= matches!(ty, Type::Reference(reference) if reference.lifetime.is_none());
        // Those in a function's type are its own.
        if !matches!(ty, Type::FnPtr(_)) {
            syn::visit_mut::visit_type_mut(self, ty);
        }
    }

    fn visit_path_arguments_mut(&mut self, arguments: &mut syn::PathArguments) {
        if !matches!(arguments, syn::PathArguments::Parenthesized(_)) {
            syn::visit_mut::visit_path_arguments_mut(self, arguments);
        }
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut syn::Lifetime) {
        self.elided |= lifetime.ident == "_";
        if lifetime.ident != "static" {
            self.named.push(lifetime.ident.clone());
        }
    }
}

/// Something that this tool asks of its policy.
struct Demand {
    span: Span,
    cause: &'static str,
    fix: &'static str,
    broken_by: fn(&Table) -> bool,
    /// The same test as a const expression over `facts` and `settings`, for a named policy.
    broken_if: TokenStream,
}

/// Writes a demand's test once, for a table in hand and for one in another crate.
macro_rules! demand {
    ($span:expr, $cause:expr, $fix:expr, |$facts:ident, $settings:ident| $($test:tt)*) => {
        Demand {
            span: $span,
            cause: $cause,
            fix: $fix,
            broken_by: |table| {
                #[allow(unused_variables)]
                let ($facts, $settings) = (table.facts(), table.settings());
                $($test)*
            },
            broken_if: quote!($($test)*),
        }
    };
}

fn demands(args: &Args, function: &Function) -> Vec<Demand> {
    let Some(policy) = args.span("policy") else { return Vec::new() };
    let mut demands = Vec::new();
    if let Some(span) = args.span("fallback") {
        let (cause, fix) = (
            "the policy never names `fallback`, so it would not run",
            "end a row in `then fallback`, or remove the option",
        );
        demands.push(demand!(span, cause, fix, |facts, settings| !facts.fallback));
    } else {
        let (cause, fix) =
            ("the policy names `fallback`, but the tool has none", "add `fallback = function`");
        demands.push(demand!(policy, cause, fix, |facts, settings| facts.fallback));
    }
    if let Some(span) = args.span("reduce_context") {
        let (cause, fix) = (
            "the policy never names `reduce_context`, so it would not run",
            "add the row `context_overflow => reduce_context`, or remove the option",
        );
        demands.push(demand!(span, cause, fix, |facts, settings| !facts.reduces));
    }
    if is_unrepeatable(args) && args.options.settings.attempts != Some(1) {
        let cause = "the policy would run a `write` again";
        let (reduces, switches) = (args.has("reduce_context"), args.has("models"));
        demands.push(match (reduces, switches) {
            (true, true) => demand!(policy, cause, MAKE_IDEMPOTENT, |facts, settings| facts
                .retries
                || facts.reduces
                || facts.switches),
            (true, false) => demand!(policy, cause, MAKE_IDEMPOTENT, |facts, settings| facts
                .retries
                || facts.reduces),
            (false, true) => demand!(policy, cause, MAKE_IDEMPOTENT, |facts, settings| facts
                .retries
                || facts.switches),
            (false, false) => {
                demand!(policy, cause, MAKE_IDEMPOTENT, |facts, settings| facts.retries)
            }
        });
    }
    if args.has("unstoppable") {
        let cause = "the policy sets a `timeout`, a `deadline` or a `breaker`, but the tool is `unstoppable`";
        let fix =
            "remove `unstoppable`, and implement `From<Stop>` for the error or give `on_stop`";
        demands.push(demand!(policy, cause, fix, |facts, settings| settings.timeout.is_some()
            || settings.deadline.is_some()
            || settings.breaker.is_some()));
    } else if !function.is_async() {
        let (cause, fix) = (
            "the policy sets a `timeout`, which cannot interrupt a sync function",
            "make the function `async`, or move `timeout` from the policy to its async tools",
        );
        demands.push(demand!(policy, cause, fix, |facts, settings| settings.timeout.is_some()));
    }
    demands
}

/// Const assertions for a named policy, which may live in another crate. `merged` is an expression
/// for the tool's settings with the policy's filled in.
pub fn assertions(
    args: &Args,
    function: &Function,
    policy: &TokenStream,
    merged: &TokenStream,
) -> TokenStream {
    let assert = |span: Span, broken: TokenStream, cause: &str, fix: &str| {
        let message = mistake(span, cause, fix).to_string().replace('{', "{{");
        let span = span.resolved_at(Span::mixed_site());
        let panic = quote_spanned!(span=> ::core::panic!(#message));
        quote! {
            const _: () = {
                let (facts, settings) = (#policy::FACTS, #policy::SETTINGS);
                let _ = (facts, settings);
                if #broken { #panic }
            };
        }
    };
    let demands = demands(args, function).into_iter();
    let mut tokens: TokenStream = demands
        .map(|demand| assert(demand.span, demand.broken_if, demand.cause, demand.fix))
        .collect();
    if let Some(span) = args.span("deadline").or(args.span("attempts")) {
        let cause = "a first wait of the policy cannot fit in the `deadline`";
        let fix = "that retry would never happen; shorten the wait or lengthen the deadline";
        assert(span, quote!(!facts.fits(#merged)), cause, fix).to_tokens(&mut tokens);
    }
    if let Some(span) = args.span("timeout").or(args.span("deadline")) {
        let cause = "with the policy's settings, `timeout` is above `deadline`";
        let fix = "set a shorter `timeout` or a longer `deadline` on the tool";
        assert(span, quote!(!#merged.timeout_fits()), cause, fix).to_tokens(&mut tokens);
    }
    tokens
}
