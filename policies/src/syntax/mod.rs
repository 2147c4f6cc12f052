//! The one lexer and parser, for attribute strings, inline tables, files and run time.

mod lexer;
mod numbers;
mod parser;
mod rows;
mod values;

pub(crate) use lexer::Token;
pub(crate) use numbers::MAX_COUNT;
pub(crate) use parser::{Parsed, Parser};
pub(crate) use rows::{Draft, DraftRow, DraftStep};
