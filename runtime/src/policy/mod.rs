//! Tables that [`policy!`](macro@crate::policy) has compiled.

mod decision;

pub use decision::{Decision, decide};
use resilient_tools_policies::{Facts, Row, Settings};

use crate::Kind;

/// A table from faults to actions. Only [`policy!`](macro@crate::policy) implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a policy",
    label = "not made by `policy!`",
    note = "define one with `policy! {{ pub Name {{ transient => retry, _ => fail }} }}`, or take one from `resilient_tools::policies`"
)]
pub trait Policy {
    #[doc(hidden)]
    const SETTINGS: Settings;
    #[doc(hidden)]
    const FACTS: Facts;
    /// The table as text, with any pattern rows as comments.
    #[doc(hidden)]
    const TEXT: &'static str;

    /// The row for a kind, patterns aside.
    #[doc(hidden)]
    fn row(kind: Kind) -> Row<'static>;
}

/// A [`Policy`] that can decide on errors of type `E`.
///
/// A plain table does so for every type, and a table `for` a type only for that one.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a policy for errors of type `{E}`",
    label = "cannot decide on `{E}`",
    note = "a table written `for` an error type serves only tools that return that type; one without `for` serves all"
)]
pub trait PolicyFor<E: ?Sized>: Policy {
    /// The row for an error of this kind.
    #[doc(hidden)]
    fn row_for(error: &E, kind: Kind) -> Row<'static>;
}
