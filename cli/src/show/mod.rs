//! Showing results: in the terminal, as pictures and as a page.

pub mod charts;
pub mod grid;
pub mod page;
pub mod series;
pub mod text;
