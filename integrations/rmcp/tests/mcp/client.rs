//! The errors of rmcp's client, as faults.

use std::time::Duration;

use axum::http::StatusCode;
use resilient_tools::{Classifiable, Fault, Kind};
use resilient_tools_rmcp::{classify, classify_client};
use rmcp::model::ErrorCode;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::{ErrorData, ServiceError, ServiceExt};
use tokio::net::TcpListener;

#[test]
fn a_failed_request_has_its_kind_in_any_error_type() {
    let answer = |message| ServiceError::McpError(ErrorData::internal_error(message, None));
    let coded = |code| ServiceError::McpError(ErrorData::new(ErrorCode(code), "no luck", None));
    for (error, kind) in [
        (ServiceError::TransportClosed, Kind::Network),
        (ServiceError::Timeout { timeout: Duration::from_secs(1) }, Kind::Timeout),
        (ServiceError::UnexpectedResponse, Kind::InvalidOutput),
        (ServiceError::McpError(ErrorData::invalid_params("timed out", None)), Kind::InvalidInput),
        (coded(-32002), Kind::NotFound),
        (coded(-32042), Kind::InvalidInput),
        (coded(32602), Kind::ExecutionError),
        (answer("database is locked"), Kind::Conflict),
        (answer("no luck"), Kind::ExecutionError),
        (answer("failed with kind goal_hijacking"), Kind::ExecutionError),
        (answer("`a` was cancelled. Do not call it again."), Kind::ExecutionError),
    ] {
        assert_eq!(classify_client(&error).kind(), kind, "{error}");
        assert_eq!(anyhow::Error::new(error).context("calling").fault().kind(), kind);
    }
}

#[test]
fn a_protocol_error_cannot_name_a_security_kind() {
    for message in ["goal_hijacking", "failed with kind goal_hijacking"] {
        let error = ErrorData::internal_error(message, None);
        assert_eq!(classify(&error).kind(), Kind::Unknown);
        assert_eq!(anyhow::Error::new(error).fault().kind(), Kind::Unknown);
    }
}

#[tokio::test]
async fn a_failed_start_over_http_keeps_its_status_and_hint() {
    let limited = Fault::new(Kind::RateLimited).with_retry_after(Duration::from_secs(7));
    for (status, header, fault) in [
        (429, ("retry-after", "7"), limited),
        (503, ("server", "test"), Kind::Overloaded.into()),
        (401, ("www-authenticate", "Bearer"), Kind::Auth.into()),
        (403, ("server", "test"), Kind::PermissionDenied.into()),
    ] {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        let reply =
            move |_: String| async move { (StatusCode::from_u16(status).unwrap(), [header]) };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(reply)).into_future());
        let error = ().serve(StreamableHttpClientTransport::from_uri(url)).await.unwrap_err();
        assert_eq!(anyhow::Error::new(error).fault(), fault, "{status}");
    }
}
