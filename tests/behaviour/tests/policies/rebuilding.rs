//! Editing a policy file rebuilds the code that uses it.
//!
//! Cargo rebuilds a target when a file changes that the compiler listed in the target's `.d` file,
//! so these tests read this binary's own list. Nothing else may use their policy files.

use std::{env, fs};

use resilient_tools::{Action, Kind, policy, resilient};

use crate::{Failure, failure};

fn is_watched(file: &str) -> bool {
    fs::read_to_string(env::current_exe().unwrap().with_extension("d")).unwrap().contains(file)
}

#[test]
fn cargo_watches_the_file_of_a_policy_type() {
    policy! { Team = "tests/policies/files/for_the_macro.policy" }
    assert_eq!(Team::decide(&failure(Kind::Timeout)).action(), Action::Skip);
    assert!(is_watched("for_the_macro.policy"));
}

#[test]
fn cargo_watches_the_file_of_a_tool() {
    #[resilient(policy = "tests/policies/files/for_the_attribute.policy")]
    fn tool(attempts: &mut u32) -> Result<(), Failure> {
        *attempts += 1;
        Err(failure(Kind::Timeout))
    }
    let mut attempts = 0;
    tool(&mut attempts).unwrap_err();
    assert_eq!(attempts, 3);
    assert!(is_watched("for_the_attribute.policy"));
}
