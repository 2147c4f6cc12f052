//! From errors, responses and words to faults.

mod derive;
