//! Looking for a word in code that is only tokens.

use proc_macro2::{Ident, TokenTree};
use quote::ToTokens;

/// Whether the code has, at any depth, a word that `is_wanted`.
pub fn has_word(code: &impl ToTokens, is_wanted: &impl Fn(&Ident) -> bool) -> bool {
    code.to_token_stream().into_iter().any(|token| match token {
        TokenTree::Ident(word) => is_wanted(&word),
        TokenTree::Group(group) => has_word(&group.stream(), is_wanted),
        TokenTree::Punct(_) | TokenTree::Literal(_) => false,
    })
}
