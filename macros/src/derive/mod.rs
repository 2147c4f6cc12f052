//! `#[derive(Classify)]`.

mod expand;
mod parse;

use proc_macro2::TokenStream;
use syn::DeriveInput;

/// The implementation, or the mistakes beside a stand-in, so that no further errors follow.
pub(crate) fn classify(input: TokenStream) -> TokenStream {
    let input: DeriveInput = match syn::parse2(input) {
        Ok(input) => input,
        Err(error) => return error.into_compile_error(),
    };
    let (runtime, cases) = match parse::runtime_path(&input.attrs) {
        Ok(runtime) => (runtime, parse::cases(&input)),
        Err(error) => (parse::default_runtime_path(), Err(error)),
    };
    match cases {
        Ok(cases) => expand::implementation(&input, &runtime, &cases),
        Err(error) => {
            let mut tokens = error.into_compile_error();
            tokens.extend(expand::stand_in(&input, &runtime));
            tokens
        }
    }
}
