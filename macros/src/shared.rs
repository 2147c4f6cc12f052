//! State that a tool owns or shares: `breaker!`, `rate_limit!`, `concurrency!` and `retry_budget!`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use resilient_tools_policies::Options;
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{Expr, Token};

use crate::attribute::{literal_text, mistake};
use crate::constants::Constant;

pub struct Shared {
    /// The name of its option, and of its macro.
    pub option: &'static str,
    ty: &'static str,
    example: &'static str,
    /// Its rule as a const expression, if the options have one.
    pub rule: fn(&Options, &TokenStream) -> Option<TokenStream>,
}

pub const BREAKER: Shared = Shared {
    option: "breaker",
    ty: "Breaker",
    example: r#""3/30s""#,
    rule: |options, krate| options.settings.breaker.map(|rule| Some(rule).tokens(krate)),
};

pub const RATE_LIMIT: Shared = Shared {
    option: "rate_limit",
    ty: "RateLimit",
    example: r#""10/s""#,
    rule: |options, krate| options.rate_limit.map(|rule| rule.tokens(krate)),
};

pub const CONCURRENCY: Shared = Shared {
    option: "concurrency",
    ty: "Concurrency",
    example: "8",
    rule: |options, krate| options.concurrency.map(|rule| rule.tokens(krate)),
};

pub const RETRY_BUDGET: Shared = Shared {
    option: "retry_budget",
    ty: "RetryBudget",
    example: r#""20%""#,
    rule: |options, krate| options.retry_budget.map(|rule| rule.tokens(krate)),
};

/// In the order that `Call::limit` takes them.
pub const LIMITS: [&Shared; 3] = [&RATE_LIMIT, &CONCURRENCY, &RETRY_BUDGET];

impl Shared {
    pub fn path(&self, krate: &TokenStream) -> TokenStream {
        let ty = Ident::new(self.ty, Span::call_site());
        quote!(#krate::#ty)
    }

    /// A const expression for fresh state. The closure's type name holds the path of the item
    /// around it, which names the state.
    pub fn construct(&self, rule: TokenStream, krate: &TokenStream) -> TokenStream {
        let ty = self.path(krate);
        quote!(#ty::__new(#rule, #krate::__private::site(&|| ())))
    }

    /// Expands the macro, whose input is `rule` or `rule, crate = path`.
    pub fn expand(&self, input: TokenStream) -> TokenStream {
        let Shared { option, example, .. } = self;
        let misuse = |span| {
            let fix =
                format!("write `{option}!({example})`, or parse a rule that is known at run time");
            mistake(span, format!("`{option}!` takes its rule as a literal"), fix)
        };
        let read = |input: ParseStream<'_>| {
            let rule: Expr = input.parse().map_err(|error| misuse(error.span()))?;
            let mut krate = quote!(::resilient_tools);
            if input.parse::<Option<Token![,]>>()?.is_some() && !input.is_empty() {
                input.parse::<Token![crate]>()?;
                input.parse::<Token![=]>()?;
                let path: syn::Path = input.parse()?;
                input.parse::<Option<Token![,]>>()?;
                krate = quote!(#path);
            }
            let text = literal_text(&rule).ok_or_else(|| misuse(rule.span()))?;
            let mut options = Options::default();
            options.set(option, &text).map_err(|finding| syn::Error::new(rule.span(), finding))?;
            let parsed = (self.rule)(&options, &krate).ok_or_else(|| misuse(rule.span()))?;
            Ok(self.construct(parsed, &krate))
        };
        read.parse2(input).unwrap_or_else(syn::Error::into_compile_error)
    }
}
