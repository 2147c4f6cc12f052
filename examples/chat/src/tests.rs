//! The ignored tests each start real llama.cpp servers on loopback. `.ci/model` runs them.

use std::net::TcpListener;
use std::process::{Child, Command};
use std::time::Duration;
use std::{env, fs, thread};

use resilient_tools::{Action, Chain, Classifiable, Kind, Observer, Run, breaker};
use tempfile::NamedTempFile;

use crate::client::{Client, Endpoint, Message, Reply, drop_oldest};

const KEY: &str = "test-key";
const CONTEXT_TOKENS: &str = "512";

struct Server {
    process: Child,
    port: u16,
    log: NamedTempFile,
}

impl Server {
    fn start() -> Server {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        Server::start_on(port)
    }

    fn start_on(port: u16) -> Server {
        let path = |name| env::var_os(name).unwrap_or_else(|| panic!("set {name}: see .ci/model"));
        let log = NamedTempFile::new().unwrap();
        let process = Command::new(path("LLAMA_SERVER"))
            .arg("--model")
            .arg(path("LLAMA_MODEL"))
            .args(["--host", "127.0.0.1", "--port", &port.to_string(), "--api-key", KEY])
            .args(["--ctx-size", CONTEXT_TOKENS, "--parallel", "1", "--threads", "1"])
            .args(["--jinja", "--offline", "--no-warmup"])
            .stdout(log.as_file().try_clone().unwrap())
            .stderr(log.as_file().try_clone().unwrap())
            .spawn()
            .unwrap();
        let mut server = Server { process, port, log };
        eventually(|| {
            assert!(server.process.try_wait().unwrap().is_none(), "{}", server.log());
            ureq::get(format!("http://127.0.0.1:{port}/health")).call().ok()
        });
        server
    }

    fn endpoint(&self, model: &str, key: &str) -> Endpoint {
        let url = format!("http://127.0.0.1:{}/v1", self.port);
        Endpoint { url, model: model.into(), key: Some(key.into()) }
    }

    fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

/// Polls a real server, for up to two minutes.
fn eventually<T>(mut poll: impl FnMut() -> Option<T>) -> T {
    for _ in 0..600 {
        match poll() {
            Some(found) => return found,
            None => thread::sleep(Duration::from_millis(200)),
        }
    }
    panic!("the server never came round");
}

/// The reply, and what was done about each failure on the way.
fn ask(client: &Client, messages: Vec<Message>) -> (anyhow::Result<Reply>, Vec<(Kind, Action)>) {
    let (observer, mut events) = Observer::channel();
    let reply = Run::builder().observer(&observer).build().enter(|| client.ask(messages));
    let steps = events.drain().into_iter().filter_map(|event| event.kind().zip(event.action()));
    (reply, steps.collect())
}

fn hello() -> Vec<Message> {
    vec![Message::user("Hello")]
}

fn conversation(exchanges: usize) -> Vec<Message> {
    let exchange = |number| {
        let answer = format!("The number {number} is a whole number, and so is the next one.");
        let question = Message::user(format!("Tell me something about the number {number}."));
        [question, Message { role: "assistant".into(), content: answer }]
    };
    (0..exchanges).flat_map(exchange).chain(hello()).collect()
}

#[test]
#[ignore = "needs llama.cpp and a model; run .ci/model"]
fn an_overflow_is_shrunk_until_it_is_answered() {
    let server = Server::start();
    let client = Client::new(Chain::new([server.endpoint("only", KEY)]), Some(2));
    let (reply, steps) = ask(&client, conversation(16));

    // How often it is halved depends on the model's tokenizer.
    let mut messages = reply.unwrap().messages;
    assert!(!steps.is_empty());
    assert_eq!(steps, vec![(Kind::ContextOverflow, Action::ReduceContext); steps.len()]);
    assert_eq!(messages.pop().unwrap().role, "assistant");
    assert_eq!(messages, conversation(16)[32 - (32 >> steps.len())..]);
}

#[test]
#[ignore = "needs llama.cpp and a model; run .ci/model"]
fn a_bad_key_is_tried_once() {
    let server = Server::start();
    let client = Client::new(Chain::new([server.endpoint("only", "wrong-key")]), Some(2));
    let (reply, steps) = ask(&client, hello());

    assert_eq!(reply.unwrap_err().fault().kind(), Kind::Auth);
    assert_eq!(steps, [(Kind::Auth, Action::Fail)]);
    let refusals = || server.log().matches("Invalid API Key").count();
    assert_eq!(eventually(|| Some(refusals()).filter(|count| *count > 0)), 1);
}

#[test]
#[ignore = "needs llama.cpp and a model; run .ci/model"]
fn a_killed_server_is_replaced_and_taken_back_after_its_restart() {
    let (primary, second) = (Server::start(), Server::start());
    let chain = Chain::new([primary.endpoint("primary", KEY), second.endpoint("second", KEY)]);
    let client = Client::new(chain.with_breaker(breaker!("1/2s")), Some(2));
    assert_eq!(client.ask(hello()).unwrap().model, "primary");

    let port = primary.port;
    drop(primary);
    let (reply, steps) = ask(&client, hello());
    assert_eq!(reply.unwrap().model, "second");
    assert_eq!(steps.last(), Some(&(Kind::Network, Action::SwitchModel)));

    let _primary = Server::start_on(port);
    eventually(|| (client.ask(hello()).unwrap().model == "primary").then_some(()));
    assert_eq!(client.ask(hello()).unwrap().model, "primary");
}

#[test]
fn shrinking_keeps_whole_exchanges_and_the_question() {
    let mut messages = conversation(3);
    assert!(drop_oldest(&mut messages));
    assert_eq!(messages, conversation(3)[4..]);
    assert!(drop_oldest(&mut messages));
    assert!(!drop_oldest(&mut messages));
    assert_eq!(messages, hello());
}

#[test]
fn each_endpoint_gets_only_its_own_key() {
    let parse = |line: &str| {
        let arguments: Vec<_> = line.split_whitespace().map(String::from).collect();
        crate::endpoints(&arguments, |name| (name != "CHAT_KEY_2").then(|| name.to_owned()))
    };
    let endpoints = parse("https://a m http://b m http://c m").unwrap();
    let keys: Vec<_> = endpoints.iter().map(|endpoint| endpoint.key.as_deref()).collect();
    assert_eq!(keys, [Some("CHAT_KEY"), None, Some("CHAT_KEY_3")]);
    for mistake in ["", "https://a", "m https://a"] {
        assert!(
            parse(mistake).is_err_and(|error| error.to_string().contains("usage")),
            "{mistake}"
        );
    }
}
