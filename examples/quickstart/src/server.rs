//! An HTTP server that fails when it is told to, and keeps its own record of requests.

use std::collections::VecDeque;
use std::fmt::Display;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::RETRY_AFTER;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use tokio::net::TcpListener;

#[derive(Clone)]
pub struct Server {
    address: SocketAddr,
    started: Instant,
    record: Arc<Mutex<Record>>,
}

#[derive(Default)]
struct Record {
    down: bool,
    next_statuses: VecDeque<u16>,
    requests: Vec<(String, Duration)>,
}

impl Server {
    pub async fn start() -> std::io::Result<Server> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let address = listener.local_addr()?;
        let server = Server { address, started: Instant::now(), record: Arc::default() };
        let routes = Router::new().route("/", post(answer)).with_state(server.clone());
        tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(server)
    }

    pub fn url(&self) -> String {
        format!("http://{}/", self.address)
    }

    pub fn fail_next(&self, statuses: &[u16]) {
        self.record().next_statuses.extend(statuses);
    }

    pub fn set_down(&self, down: bool) {
        self.record().down = down;
        self.log("server", if down { "goes down" } else { "comes back" });
    }

    /// When each request with this text came.
    pub fn requests(&self, text: &str) -> Vec<Duration> {
        self.record().requests.iter().filter(|(each, _)| each == text).map(|(_, at)| *at).collect()
    }

    /// Prints a line of the timeline.
    pub fn log(&self, who: &str, what: impl Display) {
        println!("{:6.2}s  {who:6}  {what}", self.started.elapsed().as_secs_f64());
    }

    fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().expect("nothing panics while it holds the record")
    }
}

async fn answer(State(server): State<Server>, text: String) -> Response {
    let status = {
        let mut record = server.record();
        record.requests.push((text.clone(), server.started.elapsed()));
        let usual = if record.down { 503 } else { 200 };
        record.next_statuses.pop_front().unwrap_or(usual)
    };
    let status = StatusCode::from_u16(status).expect("the script holds real statuses");
    let (response, note) = match status {
        StatusCode::OK => (format!("all about {text}").into_response(), ""),
        StatusCode::TOO_MANY_REQUESTS => {
            ((status, [(RETRY_AFTER, "1")]).into_response(), ", Retry-After: 1")
        }
        _ => (status.into_response(), ""),
    };
    let number = server.requests(&text).len();
    server.log("server", format!("{text:?} request {number}: {status}{note}"));
    response
}
