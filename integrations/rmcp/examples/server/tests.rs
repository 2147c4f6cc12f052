//! The server over HTTP, with rmcp's client and a search service on loopback.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use axum::response::IntoResponse;
use rmcp::RoleClient;
use rmcp::model::{CallToolRequestParams, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;

use super::*;

type Client = RunningService<RoleClient, ()>;
type Hits = Arc<Mutex<HashMap<String, u32>>>;

async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}

/// The query's first word says how the service behaves.
async fn service(hits: Hits) -> String {
    let answer = move |query: String| async move {
        let hit = *hits.lock().unwrap().entry(query.clone()).and_modify(|n| *n += 1).or_insert(1);
        match query.split(' ').next().unwrap() {
            "flaky" if hit < 3 => StatusCode::SERVICE_UNAVAILABLE.into_response(),
            "down" => StatusCode::SERVICE_UNAVAILABLE.into_response(),
            "bad" => StatusCode::BAD_REQUEST.into_response(),
            _ => format!("found {query}").into_response(),
        }
    };
    let (listener, url) = listen().await;
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    url
}

async fn connect(url: &str, user: Option<&str>, lifecycle: ClientLifecycleMode) -> Client {
    let header = user.map(|user| ("x-user".parse().unwrap(), user.parse().unwrap()));
    let config = StreamableHttpClientTransportConfig::with_uri(format!("{url}/mcp"))
        .custom_headers(header.into_iter().collect());
    let transport = StreamableHttpClientTransport::from_config(config);
    ().serve_with_lifecycle(transport, lifecycle).await.unwrap()
}

fn sessionless() -> ClientLifecycleMode {
    ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] }
}

async fn search(client: &Client, text: &str) -> Result<String, String> {
    let call = CallToolRequestParams::new("search").with_arguments(rmcp::object!({ "text": text }));
    let result = client.call_tool(call).await.expect("a result, and no protocol error");
    let text = result.content[0].as_text().unwrap().text.clone();
    if result.is_error == Some(true) { Err(text) } else { Ok(text) }
}

// One test, since the tool's breaker is shared by the whole process.
#[tokio::test]
async fn a_bad_day_over_http() {
    let hits = Hits::default();
    let hits_of = |query: &str| hits.lock().unwrap().get(query).copied().unwrap_or(0);
    let server = Search { http: reqwest::Client::new(), url: service(hits.clone()).await };
    let (listener, url) = listen().await;
    tokio::spawn(serve_http(server, listener));
    let ann = connect(&url, Some("ann"), sessionless()).await;
    let bo = connect(&url, Some("bo"), ClientLifecycleMode::Initialize).await;

    // Only what can pass is retried.
    assert!(search(&ann, "bad").await.unwrap_err().contains("400"));
    assert_eq!(search(&ann, "flaky").await.unwrap(), "found flaky");
    assert_eq!(["bad", "flaky"].map(hits_of), [1, 3]);

    // Four identical calls by two users are no loop. A third by one user is.
    for client in [&ann, &bo, &ann, &bo] {
        assert_eq!(search(client, "rust").await.unwrap(), "found rust");
    }
    for client in [&ann, &bo] {
        assert!(search(client, "rust").await.unwrap_err().contains("you are repeating yourself"));
    }
    assert_eq!(hits_of("rust"), 4);

    // Callers with no name may be different people.
    for user in [None, Some("")] {
        let nameless = connect(&url, user, sessionless()).await;
        for _ in 0..3 {
            assert_eq!(search(&nameless, "rust").await.unwrap(), "found rust");
        }
    }

    // A budget is the user's, whichever connection draws on it.
    for step in 3..20 {
        search(&bo, &format!("page {step}")).await.unwrap();
    }
    let bo_again = connect(&url, Some("bo"), sessionless()).await;
    assert!(search(&bo_again, "more").await.unwrap_err().contains("20 of 20 steps used"));

    // An outage is everyone's.
    for call in ["down 1", "down 2", "down 3"] {
        assert!(search(&ann, call).await.unwrap_err().contains("503"));
        assert_eq!(hits_of(call), 5);
    }
    let cy = connect(&url, Some("cy"), sessionless()).await;
    assert!(search(&cy, "tokio").await.unwrap_err().contains("its service keeps failing"));
    assert_eq!(hits_of("tokio"), 0);
}
