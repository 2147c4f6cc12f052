//! `#[resilient]`: read the options and the function, check them together, emit the wrapper.

mod args;
mod body;
mod check;
mod emit;
mod function;

use proc_macro2::{Span, TokenStream};

use self::args::Args;
pub use self::args::literal_text;
use self::function::Function;

pub fn expand(args: TokenStream, item: TokenStream) -> TokenStream {
    wrap(args, item.clone()).unwrap_or_else(|error| {
        // The function stays, so that its callers compile and editors keep working.
        let mut tokens = item;
        tokens.extend(error.into_compile_error());
        tokens
    })
}

fn wrap(args: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let args: Args = syn::parse2(args)?;
    let function = Function::read(item, &args)?;
    check::check(&args, &function)?;
    Ok(emit::wrapper(&args, &function))
}

/// An error that names its cause and a fix.
pub fn mistake(
    span: Span,
    cause: impl std::fmt::Display,
    fix: impl std::fmt::Display,
) -> syn::Error {
    syn::Error::new(
        span,
        resilient_tools_policies::Diagnostic::new(0..0, cause.to_string())
            .with_help(fix.to_string()),
    )
}

/// Collects mistakes, so that one build shows them all.
#[derive(Default)]
struct Mistakes(Option<syn::Error>);

impl Mistakes {
    fn add(&mut self, error: syn::Error) {
        match &mut self.0 {
            Some(all) => all.combine(error),
            None => self.0 = Some(error),
        }
    }

    fn or<T>(self, value: T) -> syn::Result<T> {
        self.0.map_or(Ok(value), Err)
    }
}
