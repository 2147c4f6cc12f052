//! Whose calls the loop guard compares.

use anyhow::Result;
use futures_util::future::join_all;
use resilient_tools::{Run, resilient};

#[resilient(loop_guard = 3)]
fn search() -> Result<()> {
    Ok(())
}

/// How many of this many identical calls run.
async fn allowed(calls: usize) -> usize {
    let mut ran = 0;
    for _ in 0..calls {
        tokio::task::yield_now().await;
        ran += usize::from(search().is_ok());
    }
    ran
}

#[tokio::test]
async fn each_run_has_its_own_history() {
    let runs = join_all((0..5).map(|_| Run::new().scope(allowed(3)))).await;
    assert_eq!(runs, [2; 5]);
    assert_eq!(allowed(3).await, 2);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn outside_a_run_each_task_has_its_own_on_whatever_thread() {
    let tasks = join_all((0..50).map(|_| tokio::spawn(allowed(10)))).await;
    assert!(tasks.into_iter().all(|ran| ran.unwrap() == 2));
}

#[tokio::test]
async fn a_run_joins_calls_that_each_get_a_task() {
    let (run, mut ran) = (Run::new(), 0);
    for _ in 0..5 {
        ran += tokio::spawn(run.scope(allowed(1))).await.unwrap();
    }
    assert_eq!(ran, 2);
}

#[test]
fn outside_tasks_each_thread_has_its_own() {
    let three = || [(); 3].map(|()| search().is_ok());
    assert_eq!(three(), [true, true, false]);
    assert_eq!(std::thread::spawn(three).join().unwrap(), [true, true, false]);
}
