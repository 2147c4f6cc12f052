//! What the loop guard takes for a loop, and what for progress.

use std::collections::HashMap;

use anyhow::Result;
use behaviour_tests::{Service, kind, pause, stop};
use futures_util::future::join_all;
use resilient_tools::{Breaker, Kind, Run, breaker, resilient};

#[resilient(loop_guard = 3)]
fn search(query: &str) -> Result<usize> {
    Ok(query.len())
}

/// Searches for each letter, and gives them back with `-` for each that was refused.
fn searches(letters: &str) -> String {
    let ran = |letter: char| if search(&letter.to_string()).is_ok() { letter } else { '-' };
    letters.chars().map(ran).collect()
}

fn in_a_new_run(letters: &str) -> String {
    Run::new().enter(|| searches(letters))
}

#[tokio::test(start_paused = true)]
async fn the_third_identical_call_is_refused_before_it_runs() {
    #[resilient(loop_guard = 3, ignore(service))]
    async fn search(service: &Service, query: &str) -> Result<usize> {
        service.reach().map(|()| query.len())
    }
    let service = Service::healthy();
    search(&service, "printer").await.unwrap();
    search(&service, "printer").await.unwrap();
    let refusal = stop(search(&service, "printer").await);
    assert_eq!((refusal.kind(), refusal.repeats()), (Kind::LoopDetected, Some(3)));
    assert_eq!(service.count(), 2);
}

#[test]
fn a_refined_search_is_no_loop() {
    for query in ["printer", "printer offline", "E-52", "printer ", "Printer", "printer"] {
        search(query).unwrap();
    }
}

#[test]
fn the_threshold_is_the_same_at_any_position() {
    assert_eq!(in_a_new_run("aaa"), "aa-");
    assert_eq!(in_a_new_run("xyzaaa"), "xyzaa-");
}

#[test]
fn sequences_of_up_to_five_calls_are_seen() {
    assert_eq!(in_a_new_run("ababab"), "ababa-");
    assert_eq!(in_a_new_run("aabaabaab"), "aabaabaa-");
    assert_eq!(in_a_new_run("abcdeabcdeabcde"), "abcdeabcdeabcd-");
    assert_eq!(in_a_new_run("abcdefabcdefabcdef"), "abcdefabcdefabcdef");
}

#[test]
fn a_sequence_stays_refused_until_a_different_call() {
    assert_eq!(in_a_new_run("aaaaaba"), "aa---ba");
    assert_eq!(in_a_new_run("ababababcab"), "ababa---cab");
    assert_eq!(in_a_new_run("baaab"), "baa-b", "a call from before the sequence is different");
}

#[test]
fn the_same_work_on_twenty_files_is_no_loop() {
    #[resilient(loop_guard = 3)]
    fn edit(file: &str) -> Result<usize> {
        Ok(file.len())
    }
    for file in 0..20 {
        search("TODO").unwrap();
        edit(&format!("{file}.rs")).unwrap();
    }
}

#[test]
fn the_tool_is_part_of_the_identity_and_self_is_not() {
    struct Client(u8);
    impl Client {
        #[resilient(loop_guard = 2)]
        fn search(&self, _query: &str) -> Result<u8> {
            Ok(self.0)
        }
    }
    search("a").unwrap();
    Client(1).search("a").unwrap();
    assert_eq!(kind(Client(2).search("a")), Kind::LoopDetected);
}

#[test]
fn so_is_the_key() {
    #[resilient(loop_guard = 2, ignore(tenant), key = tenant)]
    fn list(tenant: &str) -> Result<usize> {
        Ok(tenant.len())
    }
    assert_eq!(["a", "b", "b"].map(|tenant| list(tenant).is_ok()), [true, true, false]);
}

#[test]
fn ignored_arguments_and_the_order_of_map_keys_make_no_difference() {
    #[resilient(loop_guard = 2, ignore(request_id))]
    fn query(filter: HashMap<u32, u32>, request_id: u32) -> Result<u32> {
        Ok(filter[&0] + request_id)
    }
    query((0..50).map(|n| (n, n)).collect(), 1).unwrap();
    assert_eq!(kind(query((0..50).rev().map(|n| (n, n)).collect(), 2)), Kind::LoopDetected);
    query((0..50).map(|n| (n, 49 - n)).collect(), 3).unwrap();
}

#[test]
fn where_one_argument_ends_and_the_next_begins_matters() {
    #[resilient(loop_guard = 2)]
    fn rename((from, to): (&str, &str), note: &str) -> Result<String> {
        Ok([from, to, note].concat())
    }
    rename(("ab", "c"), "").unwrap();
    rename(("a", "bc"), "").unwrap();
    rename(("a", "b"), "c").unwrap();
    assert_eq!(kind(rename(("a", "b"), "c")), Kind::LoopDetected);
}

#[tokio::test(start_paused = true)]
async fn a_refusal_lapses_five_minutes_after_the_last_call_that_ran() {
    assert_eq!(searches("aaa"), "aa-");
    pause(299_000).await;
    assert_eq!(searches("a"), "-");
    pause(2000).await;
    assert_eq!(searches("aaa"), "aa-");
}

#[tokio::test(start_paused = true)]
async fn calls_further_apart_than_within_are_no_loop() {
    #[resilient(loop_guard = "2, within 10s")]
    async fn status() -> Result<()> {
        Ok(())
    }
    for _ in 0..5 {
        pause(11_000).await;
        status().await.unwrap();
    }
    pause(9000).await;
    assert_eq!(kind(status().await), Kind::LoopDetected);
}

#[test]
fn a_successful_unguarded_write_is_progress_and_other_unguarded_calls_are_not() {
    #[resilient(write)]
    fn save(service: &Service) -> Result<()> {
        service.reach()
    }
    #[resilient]
    fn ask_model() -> Result<()> {
        Ok(())
    }
    assert_eq!(searches("aa"), "aa");
    for _ in 0..5 {
        ask_model().unwrap();
    }
    save(&Service::down(Kind::PermissionDenied)).unwrap_err();
    assert_eq!(searches("a"), "-");
    save(&Service::healthy()).unwrap();
    assert_eq!(searches("aaa"), "aa-");
}

#[test]
fn a_guarded_write_is_judged_on_its_arguments_whatever_it_returns() {
    #[resilient(write, loop_guard = 3, ignore(service))]
    fn send(service: &Service, _text: &str) -> Result<usize> {
        service.reach().map(|()| service.count())
    }
    let service = Service::healthy();
    assert_eq!((0..10).filter(|_| send(&service, "hello").is_ok()).count(), 2);
}

#[test]
fn the_host_can_declare_progress() {
    let run = Run::new();
    assert_eq!(run.enter(|| searches("aaa")), "aa-");
    run.progress();
    assert_eq!(run.enter(|| searches("aaa")), "aa-");
}

#[resilient(loop_guard = "3, same_result, within 5m", ignore(answer))]
fn poll(answer: u32) -> Result<u32> {
    Ok(answer)
}

#[test]
fn with_same_result_polling_goes_on_while_the_answer_changes() {
    assert!((0..50).all(|chunk| poll(chunk).is_ok()));
    assert_eq!((0..1535).filter(|_| poll(0).is_ok()).count(), 2);
}

#[test]
fn with_same_result_alternation_is_still_seen() {
    let rounds = (0..10).take_while(|_| search("a").is_ok() && poll(0).is_ok());
    assert_eq!(rounds.count(), 2);
}

#[tokio::test(start_paused = true)]
async fn failed_calls_count_and_their_retries_do_not() {
    #[resilient(retry = "fixed(1s)", loop_guard = 3, ignore(service))]
    async fn tool(service: &Service) -> Result<()> {
        service.reach()
    }
    let service = Service::down(Kind::Network);
    for expected in [Kind::Network, Kind::Network, Kind::LoopDetected] {
        assert_eq!(kind(tool(&service).await), expected);
    }
    assert_eq!(service.count(), 10);
}

#[test]
fn calls_inside_a_guarded_call_are_not_seen() {
    #[resilient(loop_guard = 3)]
    fn research() -> Result<String> {
        Ok(searches("aaaab"))
    }
    assert_eq!([research().unwrap(), research().unwrap()], ["aaaab"; 2]);
    assert_eq!(kind(research()), Kind::LoopDetected);
}

#[test]
fn calls_that_a_breaker_refused_are_not_seen() {
    static BREAKER: Breaker = breaker!("3/30s");
    #[resilient(breaker = BREAKER, loop_guard = 2)]
    fn tool() -> Result<()> {
        Ok(())
    }
    BREAKER.force_open();
    assert_eq!(searches("aaa"), "aa-");
    for _ in 0..5 {
        assert_eq!(kind(tool()), Kind::CircuitOpen);
    }
    assert_eq!(searches("a"), "-", "nor are they progress");
    BREAKER.reset();
    tool().unwrap();
}

#[resilient(loop_guard = 3)]
async fn slow_search(query: u32) -> Result<u32> {
    pause(100).await;
    Ok(query)
}

#[tokio::test(start_paused = true)]
async fn a_parallel_fan_out_is_no_loop() {
    assert!(join_all((0..5).map(slow_search)).await.iter().all(Result::is_ok));
}

#[tokio::test(start_paused = true)]
async fn identical_calls_that_overlap_count_once() {
    for allowed in [true, true, false] {
        let results = join_all([7; 5].map(slow_search)).await;
        assert_eq!(results.iter().map(Result::is_ok).collect::<Vec<_>>(), [allowed; 5]);
    }
}

#[test]
fn with_same_result_failures_of_one_kind_are_the_same_and_another_kind_is_progress() {
    #[resilient(loop_guard = "3, same_result", ignore(service))]
    fn status(service: &Service) -> Result<()> {
        service.reach()
    }
    use Kind::{LoopDetected, Network, NotFound};
    let service = Service::failing([Network, NotFound, Network, Network, Network]);
    let kinds = [(); 5].map(|()| kind(status(&service)));
    assert_eq!(kinds, [Network, NotFound, Network, Network, LoopDetected]);
}

#[tokio::test(start_paused = true)]
async fn an_unguarded_calls_retry_forgets_its_earlier_attempts_and_nothing_else() {
    #[resilient(retry = "fixed(1s)")]
    async fn upload(service: &Service, ran: &mut String) -> Result<()> {
        ran.push_str(&searches("a"));
        service.reach()
    }
    let mut ran = searches("a");
    upload(&Service::failing([Kind::Network; 3]), &mut ran).await.unwrap();
    assert_eq!(ran + &searches("a"), "aaaaa-");
}

#[test]
fn without_same_result_another_kind_of_failure_is_no_progress() {
    #[resilient(loop_guard = 3, ignore(service))]
    fn reach(service: &Service) -> Result<()> {
        service.reach()
    }
    let service = Service::failing([Kind::NotFound, Kind::Auth, Kind::NotFound]);
    let kinds = Run::new().enter(|| [(); 3].map(|()| kind(reach(&service))));
    assert_eq!(kinds, [Kind::NotFound, Kind::Auth, Kind::LoopDetected]);
}

#[tokio::test(start_paused = true)]
async fn outside_a_run_a_call_in_a_hook_is_inside_its_guarded_call_too() {
    fn check(_page: &mut u32) -> Result<()> {
        (0..5).try_for_each(|_| search("rules").map(drop))
    }
    #[resilient(loop_guard = 3, before(page = check))]
    async fn open(page: u32) -> Result<u32> {
        Ok(page)
    }
    assert_eq!(open(1).await.unwrap(), 1);
}
