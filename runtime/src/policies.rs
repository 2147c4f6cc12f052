//! Tables for common jobs, to use as `policy = resilient_tools::policies::Http`.
//!
//! On a tool with no `models` or `reduce_context`, a row passes over the action that needs it.
//!
//! ```
//! use resilient_tools::policies::{Http, Llm};
//! use resilient_tools::{Action, Kind};
//!
//! assert!(Http::decide(&Kind::Network).action().is_retry());
//! assert_eq!(Http::decide(&Kind::Auth).action(), Action::Fail);
//! assert_eq!(Llm::decide(&Kind::Auth).action(), Action::SwitchModel);
//! ```

use resilient_tools_macros::policy;

policy! {
    /// Retries what may pass by itself, quickly, and nothing else.
    pub Transient = __shipped
}

policy! {
    /// For a web API: like [`Transient`], but waits long enough to outlast a per-minute limit.
    pub Http = __shipped
}

policy! {
    /// For a call to a model: retries briefly, turns to the next model, and shrinks a request that
    /// is too large.
    pub Llm = __shipped
}

policy! {
    /// For the steps of a plan: retries, revises or leaves out a bad step so that the rest go on.
    pub Adaptive = __shipped
}

policy! {
    /// For an agent loop: goes on after faults that the model can react to, and halts on the rest.
    pub Agentic = __shipped
}

policy! {
    /// For a worker that the run cannot do without: halts the run when it cannot be reached.
    pub Supervisor = __shipped
}
