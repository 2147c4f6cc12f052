//! Programs that must not compile, each beside the error it must give.

#[test]
fn mistakes_get_clear_errors() {
    trybuild::TestCases::new().compile_fail("cases/*/*.rs");
}
