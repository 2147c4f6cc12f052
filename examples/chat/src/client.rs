//! The model call. All of its recovery is the one attribute on `complete`.

use std::time::Duration;

use anyhow::Result;
use resilient_tools::policies::Llm;
use resilient_tools::{Chain, Fault, Kind, resilient};
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Clone, Default, Serialize)]
pub struct Endpoint {
    /// What comes before `/chat/completions`.
    pub url: String,
    pub model: String,
    pub key: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Message {
    pub role: String,
    pub content: String,
}

impl Message {
    pub fn user(content: impl Into<String>) -> Message {
        Message { role: "user".into(), content: content.into() }
    }
}

#[derive(Debug)]
pub struct Reply {
    pub model: String,
    pub text: String,
    /// What is left of the conversation, with this answer.
    pub messages: Vec<Message>,
}

pub struct Client {
    http: ureq::Agent,
    endpoints: Chain<Endpoint>,
    max_tokens: Option<u32>,
}

impl Client {
    pub fn new(endpoints: Chain<Endpoint>, max_tokens: Option<u32>) -> Client {
        // This fails only if it has been done already.
        #[allow(deprecated, reason = "the default provider takes a minute to compile")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .timeout_connect(Some(Duration::from_secs(10)))
            .timeout_global(Some(Duration::from_secs(120)));
        Client { http: config.build().into(), endpoints, max_tokens }
    }

    pub fn ask(&self, messages: Vec<Message>) -> Result<Reply> {
        // The attribute never changes a signature, so the chain's endpoint replaces this one.
        self.complete(Endpoint::default(), messages)
    }

    #[resilient(
        policy = Llm,
        models(endpoint = &self.endpoints),
        reduce_context(messages = drop_oldest)
    )]
    fn complete(&self, endpoint: Endpoint, mut messages: Vec<Message>) -> Result<Reply> {
        let mut question = json!({ "model": endpoint.model, "messages": messages });
        if let Some(max_tokens) = self.max_tokens {
            question["max_tokens"] = max_tokens.into();
        }
        let url = format!("{}/chat/completions", endpoint.url.trim_end_matches('/'));
        let mut request = self.http.post(url).content_type("application/json");
        if let Some(key) = &endpoint.key {
            request = request.header("authorization", format!("Bearer {key}"));
        }

        let mut response = request.send(question.to_string()).map_err(transport)?;
        let body = response.body_mut().read_to_vec().map_err(transport)?;
        let status = response.status().as_u16();
        Fault::check_http(status, response.headers(), &body).map_err(|fault| {
            fault.because(format!("{} {fault} (HTTP {status})", endpoint.model))
        })?;

        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        let text = answer["choices"][0]["message"]["content"].as_str().ok_or_else(|| {
            Fault::new(Kind::InvalidOutput).because("the response is not a chat completion")
        })?;
        messages.push(Message { role: "assistant".into(), content: text.to_owned() });
        Ok(Reply { model: endpoint.model, text: text.to_owned(), messages })
    }
}

fn transport(error: ureq::Error) -> resilient_tools::Classified {
    let kind = match &error {
        ureq::Error::Timeout(_) => Kind::Timeout,
        ureq::Error::BadUri(_) | ureq::Error::Http(_) => Kind::InvalidInput,
        // A certificate that is refused now will be refused again.
        ureq::Error::Io(io) if io.kind() == std::io::ErrorKind::InvalidData => Kind::InvalidInput,
        _ => Kind::Network,
    };
    Fault::new(kind).because(error)
}

/// Drops the older half of the exchanges, and never the question.
pub fn drop_oldest(messages: &mut Vec<Message>) -> bool {
    let exchanges = messages.len().saturating_sub(1) / 2;
    messages.drain(..exchanges.div_ceil(2) * 2);
    exchanges > 0
}
