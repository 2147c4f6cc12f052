//! A chain in the user's own loop.

use std::time::Duration;

use resilient_tools::{Chain, Kind, Switch, breaker};

fn chain() -> Chain<&'static str> {
    Chain::new(["primary", "a", "b"]).with_breaker(breaker!("2/30s"))
}

fn fail(chain: &Chain<&'static str>) -> &'static str {
    match chain.failed(chain.current().unwrap()) {
        Switch::Stay => "stay",
        Switch::To(model) => model,
        Switch::Exhausted(_) => "exhausted",
        _ => unreachable!(),
    }
}

#[tokio::test(start_paused = true)]
async fn six_failures_walk_the_whole_chain() {
    let chain = chain();
    assert_eq!([(); 6].map(|()| fail(&chain)), ["stay", "a", "stay", "b", "stay", "exhausted"]);

    let stop = chain.current().unwrap_err();
    assert_eq!(
        (stop.kind(), stop.retry_after()),
        (Kind::CircuitOpen, Some(Duration::from_secs(30)))
    );
}

#[tokio::test(start_paused = true)]
async fn a_success_resets_the_count() {
    let chain = chain();
    assert_eq!(fail(&chain), "stay");
    chain.succeeded(&"primary");
    assert_eq!([fail(&chain), fail(&chain)], ["stay", "a"]);
}

#[tokio::test(start_paused = true)]
async fn the_first_model_is_offered_again_after_its_cool_down() {
    let chain = chain();
    assert_eq!([fail(&chain), fail(&chain)], ["stay", "a"]);

    tokio::time::advance(Duration::from_secs(30)).await;
    assert_eq!(chain.current(), Ok(&"primary"));
    assert_eq!(fail(&chain), "a");

    tokio::time::advance(Duration::from_secs(30)).await;
    chain.succeeded(chain.current().unwrap());
    assert_eq!(fail(&chain), "stay");
}

#[test]
fn an_empty_chain_has_no_model() {
    assert_eq!(Chain::<String>::new([]).current().unwrap_err().kind(), Kind::NotFound);
}
