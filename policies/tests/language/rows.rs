//! Which row a fault gets.

use resilient_tools_policies::{Action, Kind, Row, Table, is_reserved};

use crate::{table, with_patterns};

fn brief(row: Row<'_>) -> (u16, Action) {
    (row.id, row.steps[0].action())
}

#[test]
fn each_selector_takes_its_own_kinds() {
    let taken = |selector: &str| {
        let table = table(&format!("{selector} => handoff, _ => skip"));
        let kinds = Kind::ALL.iter().filter(|kind| table.row(**kind).id == 0);
        kinds.map(|kind| kind.name()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(taken("auth | Timeout"), "timeout auth");
    assert_eq!(taken("TRANSIENT"), "timeout network rate_limited overloaded server_error conflict");
    assert_eq!(taken("security"), "goal_hijacking semantic_drift");
    assert_eq!(
        taken("permanent"),
        "invalid_input not_found auth permission_denied quota_exhausted content_filtered context_overflow"
    );
}

#[test]
fn the_last_row_takes_every_kind_that_is_not_reserved() {
    let table = table("timeout => skip, _ => handoff");
    for &kind in Kind::ALL {
        let expected = match kind {
            Kind::Timeout => (0, Action::Skip),
            Kind::GoalHijacking | Kind::SemanticDrift => (2, Action::Terminate),
            Kind::Cancelled | Kind::Halted => (3, Action::Fail),
            _ => (1, Action::Handoff),
        };
        assert_eq!(brief(table.row(kind)), expected, "{kind}");
        assert_eq!(is_reserved(kind), expected.0 > 1, "{kind}");
    }
    assert_eq!(brief(table.last_row()), (1, Action::Handoff));
}

#[test]
fn pattern_rows_keep_their_place_and_take_no_kind() {
    let table = with_patterns("timeout => skip, E::Busy => retry, _ => fail").unwrap();
    assert_eq!(table.pattern_rows().map(brief).collect::<Vec<_>>(), [(1, Action::Retry)]);
    assert_eq!(brief(table.row(Kind::Network)), (2, Action::Fail));
}

#[test]
fn text_with_an_arrow_is_meant_as_a_table() {
    for text in ["_ => fail", "timeout -> retry", "\0"] {
        assert!(Table::is_meant(text), "{text}");
    }
    for text in ["", "attempts = 3", "attempts = 3 # _ => fail"] {
        assert!(!Table::is_meant(text), "{text}");
    }
}
