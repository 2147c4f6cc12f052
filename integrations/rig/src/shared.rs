//! One agent that serves several runs at once.
//!
//! All prompts of an agent share one driver, and whichever is awake polls the tools of all. So the
//! run that is current while a tool works may be another prompt's, and the right one has to travel
//! with the call.

use std::sync::Arc;

use resilient_tools::Run;
use rig_core::tool::{Tool, ToolContext, ToolExecutionError};

/// A tool that works in the run of its prompt's [`tool_context`], whichever prompt polls it.
/// Without that context, it is the tool unchanged.
///
/// ```
/// use resilient_tools::Run;
/// use resilient_tools_rig::{InRun, tool_context};
/// use rig_agent::rig_tool;
/// use rig_core::tool::Tool;
///
/// /// Says which run it works in.
/// #[rig_tool]
/// async fn whose() -> Result<Option<String>, std::io::Error> {
///     Ok(Run::current().map(|run| run.id().to_owned()))
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// let tool = InRun::new(Whose); // for `AgentBuilder::tool`
/// let mut context = tool_context(&Run::builder().id("ann").build()); // for a prompt's `tool_context`
/// let id = tool.call(&mut context, serde_json::from_str("{}").unwrap()).await.unwrap();
/// assert_eq!(id.as_deref(), Some("ann"));
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct InRun<T>(T);

impl<T: Tool> InRun<T> {
    /// Wraps a tool. Its name, description and schema stay as they are.
    pub fn new(tool: T) -> InRun<T> {
        InRun(tool)
    }
}

/// A context that takes `run` to the [`InRun`] tools of one prompt, and of its sub-agents. You can
/// insert your own values into it.
#[must_use]
pub fn tool_context(run: &Run) -> ToolContext {
    ToolContext::new().with_scope(Arc::new(run.clone()))
}

impl<T: Tool> Tool for InRun<T> {
    const NAME: &'static str = T::NAME;
    type Args = T::Args;
    type Output = T::Output;
    type Error = T::Error;

    fn description(&self) -> String {
        self.0.description()
    }

    fn parameters(&self) -> serde_json::Value {
        self.0.parameters()
    }

    fn map_error(&self, error: T::Error) -> ToolExecutionError {
        self.0.map_error(error)
    }

    async fn call(&self, context: &mut ToolContext, args: T::Args) -> Result<T::Output, T::Error> {
        match context.scope::<Run>() {
            Some(run) => run.scope(async { self.0.call(context, args).await }).await,
            None => self.0.call(context, args).await,
        }
    }
}
