//! One effect has one key.

use std::sync::Mutex;

use anyhow::Result;
use behaviour_tests::{kind, ms, pause};
use resilient_tools::plan::{Plan, Status};
use resilient_tools::{Kind, LoadedPolicy, Run, Tool, attempt, resilient};

#[resilient(write, idempotent, idempotency_key = invoice, key = tenant, breaker = "3/30s")]
async fn pay(tenant: &str, invoice: u32) -> Result<String> {
    Ok(attempt::idempotency_key().unwrap())
}

#[resilient]
async fn by_order() -> Result<String> {
    Ok(attempt::idempotency_key().unwrap())
}

#[tokio::test]
async fn a_named_key_is_made_from_the_tool_its_key_and_the_value_alone() {
    let key = pay("acme", 7).await.unwrap();
    assert_eq!(key, "70fbbf7f-9c98-4095-bba5-c84a2718ec1b", "services have stored it");
    assert_eq!(Run::new().scope(pay("acme", 7)).await.unwrap(), key);
    assert_ne!(pay("acme", 8).await.unwrap(), key);
    assert_ne!(pay("zenith", 7).await.unwrap(), key);

    for (name, is_same) in [("pay", true), ("refund", false)] {
        let tool = Tool::new(name, "_ => fail".parse::<LoadedPolicy>().unwrap()).unwrap();
        let call = tool.prepare().idempotency_key(&7_u64).key("acme");
        let other = call.call(|| async { anyhow::Ok(attempt::idempotency_key()) }).await.unwrap();
        assert_eq!(other.as_ref() == Some(&key), is_same);
    }
}

#[tokio::test]
async fn a_value_that_cannot_be_read_is_refused() {
    struct Unreadable;
    impl serde::Serialize for Unreadable {
        fn serialize<S: serde::Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            Err(serde::ser::Error::custom("poisoned"))
        }
    }
    #[resilient(write, idempotency_key = invoice)]
    fn pay(invoice: Unreadable) -> Result<()> {
        Ok(())
    }
    assert_eq!(kind(pay(Unreadable)), Kind::ExecutionError);
}

#[tokio::test(start_paused = true)]
async fn a_resumed_step_that_skips_what_is_paid_pays_the_rest() {
    // A bank that drops a request whose key it has seen.
    let paid: Mutex<Vec<(u32, String)>> = Mutex::default();
    let mut plan = Plan::<anyhow::Error>::new("invoices").step("pay", |_| async {
        for invoice in [1, 2, 3] {
            if paid.lock().unwrap().iter().all(|(done, _)| *done != invoice) {
                let key = pay("acme", invoice).await?;
                if paid.lock().unwrap().iter().all(|(_, seen)| *seen != key) {
                    paid.lock().unwrap().push((invoice, key));
                }
                pause(100).await;
            }
        }
        Ok(())
    });
    let run = Run::new();
    assert!(tokio::time::timeout(ms(50), plan.run(&run)).await.is_err());
    assert_eq!(plan.run(&run).await.unwrap().status(), Status::Completed);
    assert_eq!(
        paid.lock().unwrap().iter().map(|(invoice, _)| *invoice).collect::<Vec<_>>(),
        [1, 2, 3]
    );
}

#[tokio::test]
async fn naming_an_effect_leaves_every_other_key_as_it_was() {
    #[resilient(idempotency_key = "outer")]
    async fn named() -> Result<String> {
        by_order().await
    }
    #[resilient]
    async fn unnamed() -> Result<String> {
        by_order().await
    }
    let keys = async |is_named: bool| {
        let mut plan = Plan::<anyhow::Error>::new("plan").step("step", move |_| async move {
            let inside = if is_named { named().await? } else { unnamed().await? };
            Ok([inside, by_order().await?])
        });
        let outcome = plan.run(&Run::builder().id("run").build()).await.unwrap();
        outcome.outputs().get::<[String; 2]>("step").unwrap()
    };
    assert_eq!(keys(true).await, keys(false).await);
}

#[tokio::test]
async fn a_variant_goes_by_its_name_and_an_absent_value_is_refused() {
    #[derive(serde::Serialize)]
    enum Old {
        Refund(u32),
    }
    #[derive(serde::Serialize)]
    enum New {
        Charge(u32),
        Refund(u32),
    }
    #[resilient(write, idempotent, idempotency_key = effect)]
    fn book(effect: &impl serde::Serialize) -> Result<String> {
        Ok(attempt::idempotency_key().unwrap())
    }

    assert_eq!(book(&Old::Refund(1)).unwrap(), book(&New::Refund(1)).unwrap());
    assert_ne!(book(&Old::Refund(1)).unwrap(), book(&New::Charge(1)).unwrap());
    assert!(book(&Some(1)).is_ok());
    assert_eq!([kind(book(&None::<u32>)), kind(book(&()))], [Kind::ExecutionError; 2]);
}

#[test]
fn a_key_that_names_no_effect_is_new_in_each_process() {
    #[resilient(write, idempotent)]
    fn post() -> Result<String> {
        Ok(attempt::idempotency_key().unwrap())
    }
    if std::env::var_os("PRINT_A_KEY").is_some() {
        return println!("key={}", post().unwrap());
    }
    let [first, second] = [(); 2].map(|()| {
        let mut again = std::process::Command::new(std::env::current_exe().unwrap());
        again.args(["--nocapture", "a_key_that_names_no_effect_is_new_in_each_process"]);
        let printed = String::from_utf8(again.env("PRINT_A_KEY", "1").output().unwrap().stdout);
        printed.unwrap().split_once("key=").unwrap().1[..36].to_owned()
    });
    assert_ne!(first, second);
}
