//! One sub-agent's exchange with its model.

use anyhow::Result;
use resilient_tools::{Classifiable, Kind, Run};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::model::{Model, Tier};
use crate::tools::refusal;

/// Hears of each failure that an agent was told of and went on from.
pub type Incidents<'a> = &'a (dyn Fn(String) + Sync);

pub struct Conversation<'a> {
    model: &'a Model,
    tier: Tier,
    tools: Value,
    messages: Vec<Value>,
    incidents: Incidents<'a>,
}

/// A tool call, as the model wrote it.
pub struct Call(Value);

impl<'a> Conversation<'a> {
    pub fn new(
        (model, tier): (&'a Model, Tier),
        tools: Value,
        [instructions, task]: [&str; 2],
        incidents: Incidents<'a>,
    ) -> Conversation<'a> {
        let messages = vec![
            json!({ "role": "system", "content": instructions }),
            json!({ "role": "user", "content": task }),
        ];
        Conversation { model, tier, tools, messages, incidents }
    }

    /// Asks until the model calls a tool. The run's limit on model calls ends this, and every
    /// loop around it.
    pub async fn next_calls(&mut self) -> Result<Vec<Call>> {
        loop {
            let message = self.model.ask(self.tier, &self.messages, &self.tools).await?;
            let calls = message["tool_calls"].as_array().cloned().unwrap_or_default();
            self.messages.push(message);
            if !calls.is_empty() {
                return Ok(calls.into_iter().map(Call).collect());
            }
            self.messages.push(json!({ "role": "user", "content": "Answer with a tool call." }));
        }
    }

    /// Tells the model what came of a call. An error that halted the run ends the agent instead.
    pub fn reply(&mut self, call: &Call, result: Result<String>) -> Result<()> {
        let content = match result {
            Ok(content) => content,
            Err(error) if Run::current().is_some_and(|run| run.halt().is_some()) => {
                return Err(error);
            }
            Err(error) => {
                let (tool, kind) = (call.tool().escape_debug(), error.fault().kind());
                (self.incidents)(format!("{tool}: {kind}: {error:#}"));
                format!("Error: {error:#}")
            }
        };
        self.messages
            .push(json!({ "role": "tool", "tool_call_id": call.0["id"], "content": content }));
        Ok(())
    }
}

impl Call {
    pub fn tool(&self) -> &str {
        self.0["function"]["name"].as_str().unwrap_or_default()
    }

    pub fn arguments<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(self.0["function"]["arguments"].as_str().unwrap_or_default())
            .map_err(|error| refusal(Kind::InvalidOutput, format!("bad arguments: {error}")))
    }

    pub fn text(&self, name: &str) -> Result<String> {
        let text = self.arguments::<Value>()?[name].as_str().map(str::to_owned);
        text.ok_or_else(|| refusal(Kind::InvalidOutput, format!("`{name}` must be a string")))
    }

    pub fn unknown<T>(&self) -> Result<T> {
        Err(refusal(Kind::InvalidOutput, "there is no such tool"))
    }
}

/// Describes a tool, all of whose parameters are required, to the model.
pub fn describe(name: &str, description: &str, properties: Value) -> Value {
    let required: Vec<_> = properties.as_object().into_iter().flat_map(|map| map.keys()).collect();
    let parameters = json!({ "type": "object", "required": required, "properties": properties });
    let function = json!({ "name": name, "description": description, "parameters": parameters });
    json!({ "type": "function", "function": function })
}
