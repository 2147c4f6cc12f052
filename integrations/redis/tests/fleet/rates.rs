use crate::rig::{Server, ask_all, pass_news};

#[test]
#[ignore = "needs redis-server; run .ci/redis"]
fn a_shared_rate_is_held_within_10_percent() {
    let server = Server::start();
    let workers = server.workers::<4>();
    let starts = ask_all(&workers, "pace 6");
    let span = starts.iter().max().unwrap() - starts.iter().min().unwrap();
    let rate = (starts.len() - 1) as f64 / (span as f64 / 1e6);
    println!("{rate:.2} starts a second, under a limit of 20");
    assert!((18.0..=22.0).contains(&rate));
}

#[test]
#[ignore = "needs redis-server; run .ci/redis"]
fn a_turn_after_the_deadline_is_refused_and_a_hint_holds_the_others() {
    let server = Server::start();
    let [a, b] = server.workers();
    assert_eq!(a.ask("hourly x ok"), "ok");
    assert_eq!([b.ask("hourly x ok"), b.ask("hourly y ok")], ["at_capacity", "ok"]);

    assert_eq!(a.ask("hourly z busy"), "failed");
    pass_news(&a, &b);
    assert_eq!(b.ask("hourly z ok"), "rate_limited");
}
