//! The macros of `resilient-tools`. Depend on that crate, which re-exports and documents them.

#![forbid(unsafe_code)]

mod derive;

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
