//! What the macros expand to. Nothing here is stable.

pub use resilient_tools_policies::{
    BreakerRule, ConcurrencyRule, GuardRule, RateRule, Row, Settings,
};
