//! What calls tell `tracing`. A subscriber hears every call in its process, so these
//! tests have a binary to themselves.

use std::cell::RefCell;
use std::io;
use std::sync::Once;

use anyhow::Result;
use behaviour_tests::{Service, pause};
use futures_util::future::join_all;
use resilient_tools::{Kind, Run, resilient};

thread_local! {
    static LOG: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

struct ThreadLog;

impl io::Write for ThreadLog {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOG.with_borrow_mut(|log| log.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The lines that this thread logs during `work`.
async fn logged<T>(work: impl Future<Output = T>) -> Vec<String> {
    static SUBSCRIBER: Once = Once::new();
    SUBSCRIBER.call_once(|| {
        let format = tracing_subscriber::fmt().without_time().with_ansi(false).with_target(false);
        format.with_writer(|| ThreadLog).init();
    });
    work.await;
    String::from_utf8(LOG.take()).unwrap().lines().map(|line| line.trim().to_owned()).collect()
}

fn count(lines: &[String], text: &str) -> usize {
    lines.iter().filter(|line| line.contains(text)).count()
}

#[tokio::test(start_paused = true)]
async fn a_body_runs_in_the_calls_span_and_success_adds_no_event() {
    #[resilient(name = "web.search")]
    async fn tool() -> Result<()> {
        pause(1).await;
        tracing::info!("inside");
        Ok(())
    }
    let lines = logged(async { tokio::join!(tool(), async { tracing::info!("beside") }) }).await;
    assert_eq!(lines, ["INFO beside", r#"INFO resilient{tool="web.search"}: inside"#]);
}

#[tokio::test(start_paused = true)]
async fn each_retry_give_up_refusal_and_change_of_state_is_an_event() {
    #[resilient(retry = "fixed(1s)", attempts = 2, breaker = "1/30s")]
    async fn tool(service: &Service, key: &str) -> Result<usize> {
        service.reach().map(|()| key.len())
    }
    let service = Service::failing([Kind::Network; 2]);
    let lines = logged(async {
        tool(&service, "secret").await.unwrap_err();
        tool(&service, "secret").await.unwrap_err();
        pause(30_000).await;
        tool(&service, "secret").await.unwrap();
    });
    let lines = lines.await;
    let expected = [
        ("INFO", r#"retrying tool="tool" attempt=1 kind="network" action="fixed" wait=1s"#),
        ("WARN", r#"breaker opened tool="tool" wait=30s"#),
        ("WARN", r#"gave up tool="tool" attempt=2 kind="network" action="fail" reason=Attempts"#),
        ("WARN", r#"refused tool="tool" attempt=0 kind="circuit_open" action="fail""#),
        ("INFO", r#"breaker half open tool="tool""#),
        ("INFO", r#"breaker closed tool="tool""#),
    ];
    assert_eq!(lines.len(), expected.len(), "{lines:#?}");
    for (line, (level, text)) in lines.iter().zip(expected) {
        assert!(line.starts_with(level) && line.ends_with(text), "{lines:#?}");
    }
    assert_eq!(count(&lines, "secret") + count(&lines, "request"), 0);
}

#[tokio::test(start_paused = true)]
async fn ten_failures_at_once_open_a_breaker_once() {
    #[resilient(breaker = "3/30s")]
    async fn tool(service: &Service) -> Result<()> {
        service.reach_slowly(100).await
    }
    let service = Service::down(Kind::Network);
    let lines = logged(join_all((0..10).map(|_| tool(&service)))).await;
    assert_eq!((service.count(), count(&lines, "breaker opened")), (10, 1));
}

#[tokio::test(start_paused = true)]
async fn an_unknown_error_warns_once_for_each_tool_with_the_fix() {
    #[resilient(retry = "fixed(1s)")]
    async fn first() -> Result<()> {
        anyhow::bail!("the widget is sad")
    }
    #[resilient(retry = "fixed(1s)")]
    async fn second() -> Result<()> {
        anyhow::bail!("the widget is sad")
    }
    let lines = logged(async { [first().await, first().await, second().await] }).await;
    assert_eq!(count(&lines, "`first` failed with an error of unknown kind"), 1);
    assert_eq!((count(&lines, "`classify = any`"), count(&lines, "retrying")), (2, 0));
}

#[tokio::test]
async fn a_guarded_call_in_a_spawned_task_with_no_run_warns_once() {
    #[resilient(loop_guard = 3)]
    async fn tool() -> Result<()> {
        Ok(())
    }
    assert!(logged(tool()).await.is_empty());
    assert!(logged(tokio::spawn(Run::new().scope(tool()))).await.is_empty());
    let lines = logged(join_all((0..3).map(|_| tokio::spawn(tool())))).await;
    assert_eq!((lines.len(), count(&lines, "no `Run`")), (1, 1));
}

#[tokio::test]
async fn an_argument_that_fails_to_serialize_warns_once_and_the_call_runs() {
    struct Opaque;
    impl serde::Serialize for Opaque {
        fn serialize<S: serde::Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            Err(serde::ser::Error::custom("opaque"))
        }
    }
    #[resilient(loop_guard = 2)]
    fn tool(_: &Opaque) -> Result<()> {
        Ok(())
    }
    let lines = logged(async { (0..3).for_each(|_| tool(&Opaque).unwrap()) }).await;
    assert_eq!((lines.len(), count(&lines, "`ignore(..)`")), (1, 1));
}

#[resilient(write, idempotent)]
async fn pay_by_order() -> Result<Option<String>> {
    Ok(resilient_tools::attempt::idempotency_key())
}

#[tokio::test(start_paused = true)]
async fn a_step_that_reads_a_second_key_by_order_for_one_tool_is_warned_once() {
    #[resilient(write, idempotent, idempotency_key = invoice)]
    async fn pay(invoice: u32) -> Result<Option<String>> {
        Ok(resilient_tools::attempt::idempotency_key())
    }
    let warnings = async |by_order: u32| {
        let plan = resilient_tools::plan::Plan::<anyhow::Error>::new("invoices");
        let mut plan = plan.step("pay", move |_| async move {
            join_all((0..3).map(pay)).await;
            Ok(join_all((0..by_order).map(|_| pay_by_order())).await.len())
        });
        count(&logged(plan.run(&Run::new())).await, "name each effect with `idempotency_key")
    };
    assert_eq!([warnings(1).await, warnings(3).await, warnings(3).await], [0, 1, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_write_that_gets_a_new_key_from_an_outer_retry_is_warned_once() {
    #[resilient(retry = "fixed(1s)")]
    async fn order(shop: &Service) -> Result<()> {
        pay_by_order().await.and_then(|_| shop.reach())
    }
    let lines = logged(order(&Service::down(Kind::Network))).await;
    assert_eq!(count(&lines, "a call around it is running again"), 1);
}

#[tokio::test(start_paused = true)]
async fn a_helper_that_reads_its_own_key_inside_a_named_effect_is_warned_once() {
    #[resilient(write, idempotent)]
    async fn post() -> Result<Option<String>> {
        Ok(resilient_tools::attempt::idempotency_key())
    }
    #[resilient(write, idempotent, idempotency_key = invoice)]
    async fn refund(invoice: u32, through_helper: bool) -> Result<Option<String>> {
        if through_helper { post().await } else { Ok(resilient_tools::attempt::idempotency_key()) }
    }
    assert_eq!(logged(async { (post().await, refund(1, false).await) }).await, [""; 0]);
    let lines = logged(async { (refund(1, true).await, refund(2, true).await) }).await;
    let warning =
        "`post` has read an idempotency key of its own inside a call that names its effect";
    assert_eq!((lines.len(), count(&lines, warning)), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn two_functions_of_one_name_that_name_their_effects_are_warned_once() {
    #[resilient(write, idempotent, idempotency_key = order, name = "ship")]
    async fn by_post(order: u32) -> Result<()> {
        Ok(())
    }
    #[resilient(write, idempotent, idempotency_key = order)]
    async fn by_sea(order: u32) -> Result<()> {
        Ok(())
    }
    #[resilient(write, idempotent, idempotency_key = order)]
    async fn ship(order: u32) -> Result<()> {
        Ok(())
    }
    let apart = async { (by_post(1).await, by_post(2).await, by_sea(1).await) };
    assert_eq!(logged(apart).await, [""; 0]);
    let lines = logged(async { (ship(1).await, ship(2).await) }).await;
    assert_eq!((lines.len(), count(&lines, "`ship` is the name of two functions")), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn only_an_idempotent_tool_under_a_repeated_call_is_warned_of_its_new_key() {
    #[resilient(write, idempotent)]
    async fn post() -> Result<Option<String>> {
        Ok(resilient_tools::attempt::idempotency_key())
    }
    #[resilient]
    async fn read() -> Result<Option<String>> {
        Ok(resilient_tools::attempt::idempotency_key())
    }
    #[resilient(retry = "fixed(1s)")]
    async fn order(shop: &Service) -> Result<Option<String>> {
        read().await?;
        shop.reach()?;
        post().await
    }
    let warning = "has read a new idempotency key";
    assert_eq!(count(&logged(order(&Service::healthy())).await, warning), 0);
    let lines = logged(order(&Service::failing([Kind::Network]))).await;
    assert_eq!((count(&lines, warning), count(&lines, "`post` has read")), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn keys_by_order_are_counted_for_the_whole_step_at_any_depth() {
    #[resilient(write, idempotent)]
    async fn post() -> Result<Option<String>> {
        Ok(resilient_tools::attempt::idempotency_key())
    }
    #[resilient]
    async fn helper() -> Result<Option<String>> {
        post().await
    }
    let plan = resilient_tools::plan::Plan::<anyhow::Error>::new("posts");
    let mut plan = plan.step("post", |_| async { Ok([helper().await?, helper().await?]) });
    assert_eq!(count(&logged(plan.run(&Run::new())).await, "a second idempotency key"), 1);
}
