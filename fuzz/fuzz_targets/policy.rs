//! Any text is a table, options or a list of findings that can be shown; a table prints as itself.

#![no_main]

use resilient_tools_policies::{Diagnostic, Options, Settings, Table};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let show = |findings: Vec<Diagnostic>| {
        assert!(!findings.is_empty());
        for finding in findings {
            assert!(!finding.render("fuzz", text, false).is_empty());
        }
    };
    match Table::parse(text) {
        Ok(table) => {
            assert!(!table.describe(Settings::NONE).is_empty());
            assert_eq!(Table::parse(&table.to_string()).ok(), Some(table));
        }
        Err(findings) => show(findings),
    }
    match Options::parse(text) {
        Ok(options) => assert!(options.table().worst_case(Settings::NONE).attempts >= 1),
        Err(findings) => show(findings),
    }
});
