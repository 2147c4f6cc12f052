//! What the macros expand to. Nothing here is stable.

pub use resilient_tools_policies::{
    BreakerRule, ConcurrencyRule, GuardRule, RateRule, Row, Settings,
};

pub use crate::__classify_any as classify_any;
pub use crate::classify::support as classify;

pub use crate::policy::decide;
pub use resilient_tools_policies::Facts;
