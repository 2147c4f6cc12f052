//! What a body can read about its attempt.

use anyhow::Result;
use behaviour_tests::{Service, ms, pause};
use resilient_tools::{Kind, attempt, resilient};

/// What `read` gives in each of three attempts, which take a second each and a second between.
async fn in_each_attempt<T>(read: impl Fn() -> T) -> Vec<T> {
    #[resilient(retry = "fixed(1s)", timeout = "3s", deadline = "6s")]
    async fn tool<T>(service: &Service, read: &impl Fn() -> T, seen: &mut Vec<T>) -> Result<()> {
        pause(1000).await;
        seen.push(read());
        service.reach()
    }
    let mut seen = Vec::new();
    tool(&Service::failing([Kind::Network; 2]), &read, &mut seen).await.unwrap();
    seen
}

#[tokio::test(start_paused = true)]
async fn attempts_are_numbered_from_one() {
    assert_eq!(in_each_attempt(attempt::number).await, [1, 2, 3].map(Some));
}

#[tokio::test(start_paused = true)]
async fn the_time_left_is_until_the_nearer_limit() {
    assert_eq!(in_each_attempt(attempt::time_left).await, [2000, 2000, 1000].map(ms).map(Some));
}

#[tokio::test(start_paused = true)]
async fn the_key_is_the_same_within_a_call_and_differs_between_calls() {
    let keys = || in_each_attempt(|| attempt::idempotency_key().unwrap());
    let (first, second) = tokio::join!(keys(), keys());
    assert!([&first, &second].iter().all(|keys| keys.iter().all(|key| *key == keys[0])));
    assert_ne!(first[0], second[0]);
    assert_eq!(first[0].split('-').map(str::len).collect::<Vec<_>>(), [8, 4, 4, 4, 12]);
}

#[tokio::test(start_paused = true)]
async fn an_inner_call_has_its_own_number_and_key() {
    #[resilient]
    fn inner() -> Result<(Option<u32>, Option<String>)> {
        Ok((attempt::number(), attempt::idempotency_key()))
    }
    let seen =
        in_each_attempt(|| (inner().unwrap(), attempt::number(), attempt::idempotency_key()));
    for (number, (inner, outer_number, outer_key)) in (1..).zip(seen.await) {
        assert_eq!((inner.0, outer_number), (Some(1), Some(number)));
        assert_ne!(inner.1, outer_key);
    }
}

#[test]
fn there_is_nothing_to_read_outside_a_body_and_no_time_without_a_limit() {
    #[resilient]
    fn unlimited() -> Result<bool> {
        Ok(attempt::time_left().is_none())
    }
    assert!(unlimited().unwrap());
    assert_eq!(attempt::number(), None);
    assert_eq!((attempt::time_left(), attempt::idempotency_key()), (None, None));
}
