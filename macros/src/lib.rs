//! The macros of `resilient-tools`. Depend on that crate, which re-exports and documents them.

#![forbid(unsafe_code)]

mod constants;
mod derive;
mod table;

/// Implements `Classify` from a `#[kind(..)]` on each variant, or on a struct.
///
/// | Attribute | On | Meaning |
/// |---|---|---|
/// | `#[kind(timeout)]` | variant, struct | Its kind. On an enum, the default for its variants. |
/// | `#[kind(transparent)]` | the same | Ask its only field, or else its source field. |
/// | `#[retry_after]` | field | The server's hint, a `Duration` or an `Option<Duration>`. |
/// | `#[classify(crate = path)]` | type | Where `resilient_tools` is, if it was renamed. |
///
/// An `Error` with no generic parameters also keeps its kind inside `anyhow`, `eyre` and boxed
/// errors.
#[proc_macro_derive(Classify, attributes(kind, retry_after, classify))]
pub fn derive_classify(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    derive::classify(input.into()).into()
}

/// Defines a table from faults to actions: a unit type for `#[resilient(policy = Name)]`.
///
/// ```text
/// policy! {
///     pub Chat {
///         timeout = 60s,
///         rate_limited     => backoff(5s, 60s) 2 times then switch_model,
///         transient        => backoff(0.5s, 8s, full_jitter) 3 times then handoff,
///         context_overflow => reduce_context then terminate,
///         _                => fail,
///     }
/// }
/// policy! { pub Billing for PayError { PayError::Declined { .. } => handoff, _ => fail } }
/// policy! { pub Team = "policies/team.policy" }
/// ```
///
/// The first matching row wins, and a table ends in `_`. A table `for` a type may have rows that
/// are Rust patterns. A file holds what stands between the braces, and its path is relative to the
/// crate's manifest. Start with `crate = path,` if the dependency was renamed.
///
/// The table is checked as it compiles, and becomes one `match`. `Name::decide(&error)` asks it
/// about an error with no wrapper.
#[proc_macro]
pub fn policy(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    table::expand(input.into()).into()
}
