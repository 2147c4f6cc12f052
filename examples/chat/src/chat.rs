//! A chat with any OpenAI-compatible endpoint, and with others to turn to when it fails.
//!
//! ```text
//! CHAT_KEY=… cargo run --example chat -- URL MODEL [URL MODEL]…
//! ```
//!
//! Each line of standard input is a question. `CHAT_KEY` is the first endpoint's key, `CHAT_KEY_2`
//! the second's, and so on. `CHAT_MAX_TOKENS` limits each answer.

mod client;
#[cfg(test)]
mod tests;

use std::time::Duration;
use std::{env, io};

use anyhow::{Context, Result, ensure};
use resilient_tools::{Chain, Observer, breaker};

use client::{Client, Endpoint, Message};

const USAGE: &str = "usage: cargo run --example chat -- URL MODEL [URL MODEL]...
  for example: http://localhost:11434/v1 llama3.2
  keys come from CHAT_KEY, CHAT_KEY_2, ...; CHAT_MAX_TOKENS limits each answer";

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let endpoints = endpoints(&arguments, |name| env::var(name).ok())?;
    let max_tokens = env::var("CHAT_MAX_TOKENS").ok().map(|tokens| tokens.parse());
    let max_tokens = max_tokens.transpose().context("CHAT_MAX_TOKENS must be a whole number")?;
    let client = Client::new(Chain::new(endpoints).with_breaker(breaker!("1/30s")), max_tokens);

    let observer = Observer::new(|event| {
        if let (Some(kind), Some(action)) = (event.kind(), event.action()) {
            eprintln!("[{kind}: {action}]");
        }
    })?;
    observer.install();

    let mut messages = Vec::new();
    for line in io::stdin().lines() {
        let question = line?;
        if question.trim().is_empty() {
            continue;
        }
        messages.push(Message::user(question));
        let reply = client.ask(messages.clone());
        observer.flush(Duration::from_secs(1));
        match reply {
            Ok(reply) => {
                println!("{}: {}", reply.model, reply.text);
                messages = reply.messages;
            }
            Err(error) => {
                eprintln!("error: {error:#}");
                messages.pop();
            }
        }
    }
    Ok(())
}

/// Each endpoint has a key of its own, so that none is sent to another provider.
fn endpoints(
    arguments: &[String],
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Vec<Endpoint>> {
    let (pairs, rest) = arguments.as_chunks();
    ensure!(!pairs.is_empty() && rest.is_empty(), USAGE);
    let endpoint = |(number, [url, model]): (u32, &[String; 2])| {
        let is_http = url.starts_with("http://") || url.starts_with("https://");
        ensure!(
            is_http,
            "the URL of endpoint {number} must start with http:// or https://\n{USAGE}"
        );
        let name = if number == 1 { "CHAT_KEY".to_owned() } else { format!("CHAT_KEY_{number}") };
        Ok(Endpoint { url: url.clone(), model: model.clone(), key: variable(&name) })
    };
    (1..).zip(pairs).map(endpoint).collect()
}
