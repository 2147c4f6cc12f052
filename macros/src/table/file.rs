//! A table in a file.

use std::env;
use std::path::PathBuf;

use proc_macro2::TokenStream;
use quote::quote;
use resilient_tools_policies::{Table, read_file, shipped};
use syn::LitStr;

/// Reads the table at `path`, relative to the crate's manifest.
///
/// The tokens are an item that makes an edit of the file rebuild the crate.
pub fn load(path: &LitStr) -> syn::Result<(Table, TokenStream)> {
    let name = path.value();
    let file = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default()).join(&name);
    let error = |message: String| syn::Error::new(path.span(), message);

    let text = read_file(&file).map_err(|mut finding| {
        let shipped = shipped::ALL.iter().find(|(known, _)| known.eq_ignore_ascii_case(&name));
        finding.help.get_or_insert_with(|| match shipped {
            Some((known, _)) => {
                format!(
                    "name the shipped table without quotes: `resilient_tools::policies::{known}`"
                )
            }
            None => "the path is relative to the folder that holds the crate's Cargo.toml".into(),
        });
        error(format!("`{name}`: {finding}"))
    })?;
    let table = Table::parse(&text).map_err(|findings| {
        let errors = findings.iter().map(|finding| {
            // The compiler writes its own `error: ` before the message.
            error(finding.render(&name, &text, false).trim_start_matches("error: ").to_owned())
        });
        super::combine(errors, path.span())
    })?;

    let absolute = std::path::absolute(&file).unwrap_or(file);
    let absolute = absolute.to_string_lossy();
    Ok((
        table,
        quote!(
            const _: &[::core::primitive::u8] = ::core::include_bytes!(#absolute);
        ),
    ))
}

#[test]
fn a_mistake_shows_the_files_name_line_and_column() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "\u{feff}# Ours\r\ntimeout => skp\r\n_ => fail").unwrap();
    let name = file.path().to_str().unwrap();
    let error = load(&syn::parse_quote!(#name)).unwrap_err().to_string();
    assert!(error.starts_with("unknown action `skp`"), "{error}");
    assert!(error.contains(&format!("--> {name}:2:12")), "{error}");
}

#[test]
fn a_shipped_table_in_quotes_is_told_its_path() {
    let error = load(&syn::parse_quote!("http")).unwrap_err().to_string();
    assert!(error.ends_with("`resilient_tools::policies::Http`"), "{error}");
}
