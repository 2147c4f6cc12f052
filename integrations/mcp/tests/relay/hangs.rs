//! Calls that are not answered.

use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::stage::*;

const BRIEF: &str = r#"idle_timeout = "10s""#;

#[test]
fn a_hung_call_is_cancelled_and_answered_and_a_live_server_stays() {
    play("", async |mut stage| {
        let (mut server, start) = (stage.connected().await, Instant::now());
        stage.client.send(call("write")).await;
        let called = server.peer.next().await;
        assert!(stage.error_text().await.contains("timed out, and whether it took effect"));
        assert_eq!(start.elapsed(), secs(300));
        let told = server.peer.expect("notifications/cancelled").await;
        assert_eq!(told["params"]["requestId"], called["id"]);
        server.peer.serve("ping", json!({})).await;

        server.peer.send(progress(1)).await;
        server.peer.answer(&called, text("late")).await;
        stage.client.expect_silence(secs(3600)).await;
        assert!(server.signals.got.borrow().is_empty());
    });
}

#[test]
fn a_silent_server_is_replaced_and_is_sent_no_more_calls() {
    play(BRIEF, async |mut stage| {
        let mut server = stage.connected().await;
        stage.client.send(request("r", "resources/read", json!({}))).await;
        for method in ["resources/read", "notifications/cancelled", "ping"] {
            server.peer.expect(method).await;
        }
        let probed = Instant::now();
        server.peer.send(notification("notifications/message", json!({}))).await;
        stage.client.next().await;
        assert_eq!(server.peer.line().await, "");
        assert_eq!(probed.elapsed(), secs(5));

        stage.restarted().await.peer.serve("resources/read", json!({ "contents": [] })).await;
        assert_eq!(stage.client.next().await["result"], json!({ "contents": [] }));
        assert_eq!(server.signals.got.borrow()[1].0, "kill");
    });
}

#[test]
fn a_stateless_server_is_probed_in_its_own_protocol() {
    play(BRIEF, async |mut stage| {
        let mut server = stage.started().await;
        stage.client.send(modern(call("write"))).await;
        server.peer.serve("tools/list", tools()).await;
        for method in ["tools/call", "notifications/cancelled", "server/discover"] {
            server.peer.expect(method).await;
        }
    });
}

#[test]
fn a_hang_is_found_though_the_client_gave_up_first() {
    play("", async |mut stage| {
        let mut server = stage.initialized().await;
        stage.client.send(call("write")).await;
        sleep(secs(60)).await;
        stage
            .client
            .send(notification("notifications/cancelled", json!({ "requestId": "c" })))
            .await;
        server.peer.expect("tools/list").await;
        server.peer.expect("tools/call").await;
        server.peer.expect("notifications/cancelled").await;
        server.peer.expect_silence(secs(299)).await;
        server.peer.expect("ping").await;
        stage.restarted().await;
    });
}

#[test]
fn a_hung_initialize_is_never_cancelled() {
    play(BRIEF, async |mut stage| {
        let mut server = stage.started().await;
        stage.client.send(request("i", "initialize", json!({}))).await;
        server.peer.expect("initialize").await;
        server.peer.expect_silence(secs(29)).await;
        server.peer.expect("ping").await;
        stage.started().await.peer.serve("initialize", json!({ "second": true })).await;
        assert_eq!(stage.client.next().await["result"]["second"], true);
    });
}

#[test]
fn progress_is_a_sign_of_life() {
    play(BRIEF, async |mut stage| {
        let mut server = stage.connected().await;
        stage.client.send(call("write")).await;
        for done in 0..20 {
            sleep(secs(9)).await;
            server.peer.send(progress(done)).await;
            assert_eq!(stage.client.next().await, progress(done));
        }
        server.peer.serve("tools/call", text("done")).await;
        assert_eq!(stage.client.next().await["result"], text("done"));
    });
}

#[test]
fn every_clock_stops_while_a_person_is_asked() {
    play(r#"timeout = "10s""#, async |mut stage| {
        let mut server = stage.connected().await;
        stage.client.send(call("write")).await;
        sleep(secs(4)).await;
        server.peer.send(request("q", "elicitation/create", json!({}))).await;
        let question = stage.client.next().await;
        stage.client.send(call("put")).await;
        stage.client.expect_silence(secs(3600)).await;

        stage.client.answer(&question, json!({})).await;
        let answered = Instant::now();
        assert!(stage.error_text().await.starts_with("`write` timed out"));
        assert_eq!(answered.elapsed(), secs(6));
    });
}

#[test]
fn the_question_of_a_call_that_has_ended_stops_no_clock() {
    for is_cancelled in [true, false] {
        play(BRIEF, async |mut stage| {
            let mut server = stage.connected().await;
            stage.client.send(request("a", "tools/call", json!({ "name": "write" }))).await;
            let asking = server.peer.next().await;
            server.peer.send(request("q", "sampling/createMessage", json!({}))).await;
            stage.client.next().await;
            stage.client.send(call("put")).await;
            stage.client.expect_silence(secs(60)).await;
            if is_cancelled {
                let cancel = notification("notifications/cancelled", json!({ "requestId": "a" }));
                stage.client.send(cancel).await;
            } else {
                server.peer.answer(&asking, text("nobody answered")).await;
                stage.client.next().await;
            }
            assert!(stage.error_text().await.starts_with("`put` timed out"));
        });
    }
}

#[test]
fn a_tasks_result_is_awaited_for_as_long_as_its_server_lives() {
    play(BRIEF, async |mut stage| {
        let mut server = stage.connected().await;
        stage.client.send(request("t", "tasks/result", json!({}))).await;
        server.peer.expect("tasks/result").await;
        for _ in 0..10 {
            server.peer.serve("ping", json!({})).await;
        }
        stage.client.expect_silence(secs(10)).await;
        assert_eq!(stage.client.next().await["error"]["code"], -32603);
    });
}

#[test]
fn a_server_that_is_busy_with_an_earlier_call_is_not_replaced_for_a_later_one() {
    play(BRIEF, async |mut stage| {
        let mut server = stage.connected().await;
        stage.client.send(call("write")).await;
        sleep(secs(1)).await;
        stage.client.send(request("x", "x/y", json!({}))).await;
        sleep(secs(8)).await;
        server.peer.send(progress(1)).await;
        stage.client.next().await;
        assert_eq!(stage.client.next().await["id"], "x");
        sleep(secs(7)).await;
        server.peer.serve("tools/call", text("done")).await;
        assert_eq!(stage.client.next().await["result"], text("done"));
    });
}
