//! What the macros expand to. Nothing here is stable.

pub use resilient_tools_policies::compact::{backoff, fixed};
pub use resilient_tools_policies::{BreakerRule, ConcurrencyRule, RateRule, Row, Settings};

pub use crate::__classify_any as classify_any;
pub use crate::classify::support as classify;

pub use crate::policy::decide;
pub use resilient_tools_policies::{Facts, Misfit, Traits};

pub use crate::Classifiable;
pub use crate::call::argument::{Moved, Repeatable, call_once};
pub use crate::call::failure::{Declared, Failure, FromStop, IntoFault};
pub use crate::call::futures::{Cancellable, Mapped};
pub use crate::call::hook::Hook;
pub use crate::call::timer::Timed;
pub use crate::call::turn::{settle, settle_by};
pub use crate::call::{Call, Spec, row_of};
pub use crate::fleet::backend as fleet;
pub use crate::guard::{Comparable, Identity};
pub use crate::keyed::Key;
pub use crate::label::site;
pub use crate::run::limits_cost;
pub use crate::wait::block_on;
