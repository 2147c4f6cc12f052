//! Tables in a project of their own, built by cargo.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use resilient_tools::Kind;

use crate::random::{self, seeded};
use crate::table;

struct Project(PathBuf);

impl Project {
    fn new(name: &str, main: &str) -> Project {
        let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
        let project = Project(Path::new(env!("CARGO_TARGET_TMPDIR")).join(name));
        fs::create_dir_all(project.0.join("src")).unwrap();
        fs::copy(workspace.join("Cargo.lock"), project.0.join("Cargo.lock")).unwrap();
        let manifest = format!(
            "[package]\nname = {name:?}\nedition = \"2024\"\n[workspace]\n\
             [dependencies]\nresilient-tools.path = {:?}\n[profile.dev]\ndebug = false\n",
            workspace.join("runtime"),
        );
        project.write("Cargo.toml", &manifest);
        project.write("src/main.rs", main);
        project
    }

    fn write(&self, path: &str, text: &str) {
        fs::write(self.0.join(path), text).unwrap();
    }

    /// What the program prints, or else what the compiler does.
    fn run(&self) -> Result<String, String> {
        let output = Command::new(env!("CARGO"))
            .args(["run", "--quiet", "--offline", "--color=never", "--target-dir"])
            .arg(Path::new(env!("CARGO_TARGET_TMPDIR")).join("projects"))
            .current_dir(&self.0)
            .output()
            .unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }
}

/// A program that prints a dot for each attempt.
const TOOL: &str = r#"
    #[resilient_tools::resilient(policy = "team.policy")]
    fn tool() -> std::io::Result<()> {
        print!(".");
        Err(std::io::ErrorKind::TimedOut.into())
    }

    fn main() {
        tool().unwrap_err();
    }"#;

#[test]
fn editing_a_file_rebuilds_the_code_that_uses_it() {
    let main = r#"
        resilient_tools::policy! { Team = "team.policy" }

        fn main() {
            print!("{}", Team::decide(&std::io::Error::from(std::io::ErrorKind::TimedOut)).action());
        }"#;
    let project = Project::new("edited-policy", main);
    project.write("team.policy", "timeout => retry, _ => fail");
    assert_eq!(project.run().unwrap(), "retry");

    project.write("team.policy", "timeout => skip, _ => fail");
    assert_eq!(project.run().unwrap(), "skip");

    project.write("src/main.rs", TOOL);
    project.write("team.policy", "timeout => retry 2 times, _ => fail");
    assert_eq!(project.run().unwrap(), "...");

    project.write("team.policy", "timeout => retry 4 times, _ => fail");
    assert_eq!(project.run().unwrap(), ".....");

    project.write("team.policy", "\u{feff}# Ours\r\ntimeout => skp\r\n_ => fail");
    let errors = project.run().unwrap_err();
    assert!(errors.contains("unknown action `skp`"), "{errors}");
    assert!(errors.contains("--> team.policy:2:12"), "{errors}");
}

#[test]
fn the_compiled_match_and_the_parsed_table_decide_alike() {
    let (mut main, mut expected) = (String::new(), String::new());
    for seed in 0..100 {
        let text = random::table(&mut seeded(seed));
        writeln!(main, "{{ policy! {{ Drawn {{ {text} }} }} show::<Drawn>(); }}").unwrap();
        let parsed = table(&text);
        let rows: Vec<_> = Kind::ALL.iter().map(|kind| parsed.row(*kind)).collect();
        writeln!(expected, "{:?}", (parsed.settings(), parsed.facts(), rows)).unwrap();
    }
    let main = format!(
        r#"use resilient_tools::{{Kind, Policy, policy}};

        fn show<P: Policy>() {{
            let rows: Vec<_> = Kind::ALL.iter().map(|kind| P::row(*kind)).collect();
            println!("{{:?}}", (P::SETTINGS, P::FACTS, rows));
        }}

        fn main() {{ {main} }}"#
    );
    let printed = Project::new("drawn-policies", &main).run().unwrap();
    assert_eq!(printed.lines().count(), 100);
    for (seed, (printed, expected)) in printed.lines().zip(expected.lines()).enumerate() {
        assert_eq!(printed, expected, "seed {seed}");
    }
}
