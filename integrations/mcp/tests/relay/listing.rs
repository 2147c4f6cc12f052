//! Learning which tools may run twice.

use serde_json::json;
use tokio::time::Instant;

use crate::stage::*;

/// Fails the call that has been made once, and says whether it is tried again.
async fn is_retried(stage: &mut Stage, server: &mut Started) -> bool {
    server.peer.serve("tools/call", error("connection reset")).await;
    tokio::select! {
        _ = server.peer.serve("tools/call", json!({})) => stage.client.next().await["id"] == "c",
        _ = stage.client.next() => false,
    }
}

#[test]
fn every_page_is_read_in_the_clients_era() {
    play("", async |mut stage| {
        let mut server = stage.started().await;
        stage.client.send(modern(call("read"))).await;
        let first = server.peer.serve("tools/list", json!({ "tools": [], "nextCursor": "" })).await;
        assert_eq!(first["params"], modern(json!({}))["params"]);
        assert_eq!(server.peer.serve("tools/list", tools()).await["params"]["cursor"], "");
        assert!(is_retried(&mut stage, &mut server).await);
    });
}

#[test]
fn a_list_that_the_client_left_unfinished_is_read_only_for_a_tool_that_it_lacks() {
    play("", async |mut stage| {
        let mut server = stage.initialized().await;
        let page = json!({ "tools": [{ "name": "write" }], "nextCursor": "2" });
        stage.exchange(&mut server, request("l", "tools/list", json!({})), page).await;
        stage.exchange(&mut server, call("write"), text("done")).await;
        stage.client.send(call("read")).await;
        server.peer.serve("tools/list", tools()).await;
        assert!(is_retried(&mut stage, &mut server).await);
    });
}

#[test]
fn a_changed_list_is_read_again() {
    play("", async |mut stage| {
        let mut server = stage.connected().await;
        server.peer.send(notification("notifications/tools/list_changed", json!({}))).await;
        stage.client.expect("notifications/tools/list_changed").await;
        stage.client.send(call("read")).await;
        server.peer.serve("tools/list", json!({ "tools": [{ "name": "read" }] })).await;
        assert!(!is_retried(&mut stage, &mut server).await);
    });
}

#[test]
fn a_list_that_does_not_come_delays_one_call_and_makes_it_a_write() {
    play("", async |mut stage| {
        let (mut server, start) = (stage.initialized().await, Instant::now());
        stage.client.send(call("read")).await;
        let listing = server.peer.expect("tools/list").await;
        assert!(!is_retried(&mut stage, &mut server).await);
        stage.exchange(&mut server, call("put"), text("done")).await;
        assert_eq!(start.elapsed(), secs(5));

        server.peer.answer(&listing, tools()).await;
        stage.client.expect_silence(secs(1)).await;
        stage.client.send(call("read")).await;
        assert!(is_retried(&mut stage, &mut server).await);
    });
}

#[test]
fn cursors_that_go_round_are_given_up() {
    play("", async |mut stage| {
        let mut server = stage.initialized().await;
        stage.client.send(call("read")).await;
        for _ in 0..1000 {
            server.peer.serve("tools/list", json!({ "tools": [], "nextCursor": "again" })).await;
        }
        assert!(!is_retried(&mut stage, &mut server).await);
        stage.exchange(&mut server, call("put"), text("done")).await;
    });
}
