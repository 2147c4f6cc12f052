//! Scoring a review against a golden set.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Deserializer;

use crate::batch::Review;
use crate::cannot;
use crate::tools::read_text;

const VERDICTS: [&str; 5] = ["strong", "partial", "none", "unreadable", "handed off"];

pub struct Golden(Vec<Case>);

#[derive(Deserialize)]
struct Case {
    resume: String,
    /// One of `VERDICTS`.
    expect: String,
    matched_skills: Vec<String>,
}

impl Golden {
    pub fn read(path: &Path) -> Result<Golden> {
        let read = || {
            let text = read_text(path)?;
            let mut cases: Vec<Case> =
                Deserializer::from_str(&text).into_iter().collect::<Result<_, _>>()?;
            ensure!(!cases.is_empty(), "it has no cases");
            for Case { resume, expect, .. } in &mut cases {
                *expect = expect.trim().to_lowercase();
                let is_known = VERDICTS.contains(&expect.as_str());
                ensure!(is_known, "{resume} expects `{expect}`, which is none of {VERDICTS:?}");
            }
            Ok(Golden(cases))
        };
        read().with_context(|| cannot("read", path) + " as JSON Lines")
    }

    /// Prints each miss and the score, and gives whether all were right.
    pub fn score(&self, review: &Review, screen: &mut impl Write) -> Result<bool> {
        let set = |skills: &[String]| -> BTreeSet<_> {
            skills.iter().map(|skill| skill.trim().to_lowercase()).collect()
        };
        let mut right = 0;
        writeln!(screen)?;
        for Case { resume, expect, matched_skills } in &self.0 {
            match review.verdicts.iter().find(|(name, _)| name == resume) {
                Some((_, got))
                    if got.name() == expect && set(got.matched_skills()) == set(matched_skills) =>
                {
                    right += 1;
                }
                Some((_, got)) => {
                    writeln!(screen, "Miss: {resume} is {got}, not {expect} {matched_skills:?}")?;
                }
                None => writeln!(screen, "Miss: {resume} is not in the folder")?,
            }
        }
        writeln!(screen, "Score: {right} of {}", self.0.len())?;
        Ok(right == self.0.len())
    }
}
