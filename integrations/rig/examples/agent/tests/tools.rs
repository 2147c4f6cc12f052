//! The attribute on each form of tool, and what the model reads when a call is stopped.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use resilient_tools::{Budget, Classify, Run, Stop, resilient};
use resilient_tools_rig::{InRun, classify, refuse};
use rig_agent::rig_tool;
use rig_core::tool::{Tool, ToolContext, ToolExecutionError, tool_definition};
use serde_json::json;

use super::model::{Model, calls, says};

#[derive(Debug, thiserror::Error, Classify)]
enum Failed {
    #[error("`curl` timed out on https://example.com/?key=secret.")]
    #[kind(timeout)]
    Slow,
    #[error(transparent)]
    #[kind(transparent)]
    Stopped(#[from] Stop),
}

/// Fails on every other call.
fn flaky(hits: &AtomicU32, topic: String) -> Result<String, Failed> {
    if hits.fetch_add(1, SeqCst).is_multiple_of(2) { Err(Failed::Slow) } else { Ok(topic) }
}

/// Finds things.
#[rig_tool]
async fn bare(
    /// What to look for.
    topic: String,
) -> Result<String, Failed> {
    drop(topic);
    Err(Failed::Slow)
}

/// Finds things.
#[resilient(retry = "fixed(1ms)", loop_guard = 2)]
#[rig_tool]
async fn above(
    /// What to look for.
    topic: String,
) -> Result<String, Failed> {
    static HITS: AtomicU32 = AtomicU32::new(0);
    flaky(&HITS, topic)
}

/// Finds things.
#[rig_tool]
#[resilient(retry = "fixed(1ms)", loop_guard = 2)]
async fn below(
    /// What to look for.
    topic: String,
) -> Result<String, Failed> {
    static HITS: AtomicU32 = AtomicU32::new(0);
    flaky(&HITS, topic)
}

fn trim(topic: &mut String) -> Result<(), Failed> {
    *topic = topic.trim().to_owned();
    Ok(())
}

fn cached(topic: String, _: Failed) -> Result<String, Failed> {
    Ok(format!("cached {topic}"))
}

// `rig_tool` has to parse all that these options expand to.
#[resilient(timeout = "1s", before(topic = trim), after = trim, fallback = cached)]
#[rig_tool]
async fn hooked(topic: String) -> Result<String, Failed> {
    drop(topic);
    Err(Failed::Slow)
}

#[derive(Default)]
struct Manual(AtomicU32);

#[derive(Clone, serde::Serialize, serde::Deserialize)]
struct Topic {
    topic: String,
}

impl Tool for Manual {
    const NAME: &'static str = "manual";
    type Args = Topic;
    type Output = String;
    type Error = ToolExecutionError;

    fn description(&self) -> String {
        "Finds things.".into()
    }

    fn parameters(&self) -> serde_json::Value {
        json!({ "type": "object", "properties": { "topic": { "type": "string" } } })
    }

    #[resilient(
        name = "manual",
        retry = "fixed(1ms)",
        loop_guard = 2, ignore(_context),
        classify = classify,
        on_stop = refuse
    )]
    async fn call(&self, _context: &mut ToolContext, args: Topic) -> Result<String, Self::Error> {
        flaky(&self.0, args.topic).map_err(ToolExecutionError::from_error)
    }
}

#[rig_tool]
#[resilient(timeout = "1ms", write)]
async fn stuck_write(topic: String) -> Result<String, Failed> {
    std::future::pending::<()>().await;
    Ok(topic)
}

#[rig_tool]
#[resilient(timeout = "1ms", breaker = "1/30s")]
async fn stuck_read(topic: String) -> Result<String, Failed> {
    std::future::pending::<()>().await;
    Ok(topic)
}

fn repeated(tool: &str) -> String {
    format!(
        "`{tool}` was not called because you are repeating yourself: this would be the same call \
         2 times in a row. Use the results you have, change the arguments, or try another way."
    )
}

#[test]
fn the_attribute_changes_no_schema() {
    let bare = tool_definition(&Bare);
    let others = [tool_definition(&Above), tool_definition(&InRun::new(Below))];
    for mut other in others {
        other.parameters["title"] = bare.parameters["title"].clone();
        assert_eq!((&other.description, &other.parameters), (&bare.description, &bare.parameters));
    }
}

#[tokio::test]
async fn every_form_of_tool_retries_and_refuses_in_whole_words() {
    for tool in ["above", "below", "manual"] {
        let call = calls(&[(tool, "rust")]);
        let model = Model::start([call.clone(), call, says("done")]).await;
        let agent = model.agent().tool(Above).tool(Below).tool(Manual::default()).build();
        Run::new().scope(agent.prompt("go")).await.unwrap();
        assert_eq!(model.tool_results(), ["rust".to_owned(), repeated(tool)]);
    }
}

#[tokio::test]
async fn hooks_work_above_rig_tool() {
    let model = Model::start([calls(&[("hooked", " rust ")]), says("done")]).await;
    model.agent().tool(Hooked).build().prompt("go").await.unwrap();
    assert_eq!(model.tool_results(), ["cached rust"]);
}

#[tokio::test]
async fn refuse_needs_no_hook() {
    let call = calls(&[("manual", "rust")]);
    let model = Model::start([call.clone(), call, says("done")]).await;
    model.bare_agent().tool(Manual::default()).build().prompt("go").await.unwrap();
    assert_eq!(model.tool_results()[1], repeated("manual"));
}

/// Fails with the topic as its message.
#[rig_tool]
async fn echo(topic: String) -> Result<String, std::io::Error> {
    Err(std::io::Error::other(topic))
}

#[tokio::test]
async fn a_stop_is_known_by_its_words_unless_others_stand_around_them() {
    let stops = [
        json!({ "tool": "inner", "cause": "budget_unreachable" }),
        json!({ "tool": "inner", "cause": "unknown_price" }),
        json!({ "tool": "inner", "cause": "misconfigured", "why": "it has no key" }),
        json!({ "tool": "inner", "cause": "all_models_out" }),
    ];
    for stop in stops {
        let text = serde_json::from_value::<Stop>(stop).unwrap().to_string();
        let (before, after) = (format!("key secret: {text}"), format!("{text} (key secret)"));
        let script = calls(&[("echo", &text), ("echo", &before), ("echo", &after)]);
        let model = Model::start([script, says("done")]).await;
        model.agent().tool(Echo).build().prompt("go").await.unwrap();
        assert_eq!(model.tool_results(), [&*text, "the tool failed", "the tool failed"]);
    }
}

#[tokio::test]
async fn each_kind_of_stop_is_shown_and_no_other_error() {
    let tools = ["stuck_write", "stuck_read", "stuck_read", "stuck_write", "bare"];
    let model = Model::start([calls(&tools.map(|tool| (tool, "rust"))), says("done")]).await;
    let agent = model.agent().tool(StuckWrite).tool(StuckRead).tool(Bare).build();
    let run = Run::builder().budget(Budget::new().max_calls("stuck_write", 1)).build();
    run.scope(agent.prompt("go")).await.unwrap();

    let seen = model.tool_results();
    assert!(seen[0].ends_with("is unknown. Check that before you call it again."), "{seen:?}");
    assert_eq!(seen[1], "`stuck_read` timed out. Try a smaller request, or another way.");
    assert!(seen[2].contains("its service keeps failing"), "{seen:?}");
    assert!(seen[3].contains("1 of 1 calls used"), "{seen:?}");
    assert_eq!(seen[4], "the tool failed");
}
