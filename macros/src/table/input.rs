//! What stands in `policy! { .. }` around the table.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, LitStr, Path, Token, Type, Visibility};

syn::custom_keyword!(__shipped);

const FORMS: &str = "help: write `policy! { pub Name { .. } }`, \
    `policy! { pub Name for MyError { .. } }` or `policy! { pub Name = \"dir/x.policy\" }`";

pub struct Input {
    pub krate: TokenStream,
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub name: Ident,
    /// The type after `for`.
    pub error: Option<Type>,
    /// Once the name is known, a mistake is kept here so that the type can still be emitted.
    pub source: syn::Result<Source>,
}

pub enum Source {
    Inline(TokenStream),
    File(LitStr),
    /// The shipped table of the same name, whose file is in another package.
    Shipped,
}

impl Parse for Input {
    fn parse(input: ParseStream<'_>) -> syn::Result<Input> {
        let mut attributes = input.call(Attribute::parse_outer)?;
        let krate = renamed_crate(input)?;
        attributes.extend(input.call(Attribute::parse_outer)?);
        let visibility = input.parse()?;
        let name = input.parse().map_err(|_| expected(input, "the policy's name"))?;
        let mut parsed = Input {
            krate: krate.unwrap_or_else(|| quote!(::resilient_tools)),
            attributes,
            visibility,
            name,
            error: None,
            source: Ok(Source::Shipped),
        };
        parsed.source = parsed.parse_rest(input);
        input.parse::<TokenStream>()?;
        Ok(parsed)
    }
}

impl Input {
    fn parse_rest(&mut self, input: ParseStream<'_>) -> syn::Result<Source> {
        if input.parse::<Option<Token![for]>>()?.is_some() {
            self.error = Some(input.parse()?);
        }
        let source = if input.peek(syn::token::Brace) {
            let body;
            syn::braced!(body in input);
            Source::Inline(body.parse()?)
        } else if input.parse::<Option<Token![=]>>()?.is_none() {
            return Err(expected(input, "a table in braces, or `=` and a file"));
        } else if input.parse::<Option<__shipped>>()?.is_some() {
            Source::Shipped
        } else if input.peek(LitStr) {
            Source::File(input.parse()?)
        } else {
            return Err(expected(input, "the file's path in quotes"));
        };
        input.parse::<Option<Token![,]>>()?;
        input.parse::<Option<Token![;]>>()?;
        if let Some(krate) = renamed_crate(input)? {
            self.krate = krate;
        }
        if !input.is_empty() {
            return Err(
                input.error("expected nothing more\n\nhelp: each `policy!` holds one table")
            );
        }
        Ok(source)
    }
}

/// `crate = path`, before or after the table.
fn renamed_crate(input: ParseStream<'_>) -> syn::Result<Option<TokenStream>> {
    if !(input.peek(Token![crate]) && input.peek2(Token![=])) {
        return Ok(None);
    }
    input.parse::<Token![crate]>()?;
    input.parse::<Token![=]>()?;
    let path = input.call(Path::parse_mod_style)?;
    input.parse::<Option<Token![,]>>()?;
    input.parse::<Option<Token![;]>>()?;
    Ok(Some(path.into_token_stream()))
}

fn expected(input: ParseStream<'_>, what: &str) -> syn::Error {
    syn::Error::new(input.span(), format!("expected {what}\n\n{FORMS}"))
}
