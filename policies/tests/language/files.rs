//! Policy files as people type them.

use resilient_tools_policies::{MAX_BYTES, Table, read_file};

use crate::table;

const CLEAN: &str = include_str!("team.policy");

fn read(bytes: impl AsRef<[u8]>) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x.policy");
    std::fs::write(&path, bytes).unwrap();
    read_file(&path).map_err(|finding| finding.to_string())
}

#[test]
fn untidy_files_mean_the_same_as_the_clean_one() {
    for text in [
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace(' ', "\t"),
        CLEAN.replace(' ', "\u{a0}"),
        CLEAN.replace('\n', "  \n\n \n"),
        CLEAN.replace('\n', " # 重试 “إعادة” -> 0,5 🙂\n"),
        CLEAN.replace('\n', " // повтор \"\n"),
        CLEAN.replace(" then ", " /* and */\n    then "),
        CLEAN.to_uppercase(),
        CLEAN.replace(",\n", "\n"),
        CLEAN.replace('"', ""),
        CLEAN.replace(" => ", "=>").replace(" = ", "=").replace(", ", ","),
        CLEAN.trim_end().to_owned(),
        CLEAN.trim_end().trim_end_matches(',').to_owned(),
    ] {
        assert_eq!(table(&read(&text).unwrap()), table(CLEAN), "{text}");
    }
}

#[test]
fn a_file_that_is_not_utf_8_says_so() {
    let latin = read(b"_ => fail\n# caf\xe9\n").unwrap_err();
    assert!(latin.starts_with("the policy file is not UTF-8, from line 2"), "{latin}");

    let utf_16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    assert!(read(utf_16(&format!("\u{feff}{CLEAN}"))).unwrap_err().contains("not UTF-8"));
    let unmarked = Table::parse(&read(utf_16(CLEAN)).unwrap()).unwrap_err();
    assert!(unmarked[0].to_string().contains("UTF-8"), "{unmarked:?}");
}

#[test]
fn a_missing_file_or_a_folder_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    for path in [folder.path().join("none.policy"), folder.path().to_owned()] {
        assert!(read_file(&path).unwrap_err().message.starts_with("cannot read the policy file"));
    }
}

#[test]
fn a_file_over_one_mebibyte_is_refused() {
    let padded = |length| format!("_ => fail #{}", "x".repeat(length - 11));
    assert_eq!(table(&read(padded(MAX_BYTES)).unwrap()), table("_ => fail"));
    assert!(read(padded(MAX_BYTES + 1)).unwrap_err().contains("larger than 1 MiB"));
    assert!(Table::parse(&padded(MAX_BYTES + 1)).unwrap_err()[0].message.contains("1 MiB"));
}

#[test]
fn over_a_thousand_rows_is_one_refusal() {
    for row in ["timeout => retry\n", "kind_1 => retry\n", "timeout => retyr\n"] {
        let findings = Table::parse(&row.repeat(1001)).unwrap_err();
        let messages: Vec<_> = findings.iter().map(|finding| &finding.message).collect();
        assert_eq!(messages, ["the table has more than 1,000 rows"]);
    }
}

#[test]
fn a_flood_of_mistakes_is_cut_short() {
    for text in ["x|".repeat(400_000), "x = 1\n".repeat(100_000), "auth => fail\n".repeat(999)] {
        let findings = Table::parse(&text).unwrap_err();
        assert_eq!(findings.len(), 51);
        assert_eq!(findings[50].message, "there are more mistakes from here on");
    }
}
