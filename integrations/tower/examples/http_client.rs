//! A reqwest client under a policy, against a loopback server that is having a bad day.
//!
//! `cargo run -p resilient-tools-tower --example http_client`

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use axum::Router;
use axum::http::StatusCode;
use axum::routing::any;
use reqwest::{Client, Method, Request};
use resilient_tools::{LoadedPolicy, Tool};
use resilient_tools_tower::ResilientLayer;
use tokio::net::TcpListener;
use tower::{BoxError, ServiceBuilder, ServiceExt};

const POLICY: &str = r#"retry = "backoff(10ms, 1s)", attempts = 3, breaker = "2/30s""#;

/// Makes five calls, and tells what came of each.
async fn tour() -> Result<Vec<String>, BoxError> {
    let (address, requests) = serve().await?;
    let tool = Tool::new("shop", POLICY.parse::<LoadedPolicy>()?)?;
    let client = ServiceBuilder::new()
        .layer(ResilientLayer::reqwest(tool))
        .service(Client::builder().no_proxy().build()?);

    let mut lines = Vec::new();
    for (method, path) in [
        (Method::GET, "/flaky"),
        (Method::GET, "/missing"),
        (Method::POST, "/down"),
        (Method::GET, "/down"),
        (Method::GET, "/flaky"),
    ] {
        let request = Request::new(method.clone(), format!("http://{address}{path}").parse()?);
        let outcome = match client.clone().oneshot(request).await {
            Ok(response) => format!("{} {}", response.status().as_u16(), response.text().await?),
            Err(error) => error.to_string(),
        };
        let sent = requests.swap(0, Ordering::SeqCst);
        lines.push(format!("{method} {path}, sent {sent}: {outcome}"));
    }
    Ok(lines)
}

/// Gives the server's address, and its count of requests.
async fn serve() -> Result<(std::net::SocketAddr, Arc<AtomicU32>), BoxError> {
    let requests = Arc::new(AtomicU32::new(0));
    let count = Arc::clone(&requests);
    let app = Router::new().fallback(any(async move |uri: axum::http::Uri| {
        let number = count.fetch_add(1, Ordering::SeqCst) + 1;
        match uri.path() {
            "/flaky" if number > 2 => (StatusCode::OK, "in stock".to_owned()),
            "/missing" => (StatusCode::NOT_FOUND, "no such item".to_owned()),
            _ => (StatusCode::SERVICE_UNAVAILABLE, format!("busy {number}")),
        }
    }));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(axum::serve(listener, app).into_future());
    Ok((address, requests))
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    println!("{}", tour().await?.join("\n"));
    Ok(())
}

#[tokio::test]
async fn reads_are_retried_writes_are_not_and_the_breaker_opens() {
    let lines = tour().await.unwrap();
    assert_eq!(
        lines[..4],
        [
            "GET /flaky, sent 3: 200 in stock",
            "GET /missing, sent 1: 404 no such item",
            "POST /down, sent 1: 503 busy 1",
            "GET /down, sent 3: 503 busy 3",
        ]
    );
    assert!(lines[4].starts_with("GET /flaky, sent 0: `shop` was not called"), "{}", lines[4]);
}
