//! Draws random tables from seeds, so that the `policies` tests can compile them.

#[path = "../../policies/tests/language/random.rs"]
mod random;

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let checks = (0..100).map(|seed| {
        let text = random::table(&mut random::seeded(seed));
        format!("{{ policy! {{ Drawn {{ {text} }} }} assert_compiled::<Drawn>({text:?}); }}\n")
    });
    let folder = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    fs::write(folder.join("drawn_tables.rs"), format!("{{\n{}}}", checks.collect::<String>()))
}
