use crate::rig::{Server, Worker, all_say, ask_all, eventually, pass_news};

const LOST: &str = "Redis is out of reach";

/// Waits until each worker has made another twenty calls at least.
fn work_goes_on(workers: &[Worker]) {
    let progress = |worker: &Worker| worker.lines_with("progress").len();
    let before: Vec<_> = workers.iter().map(progress).collect();
    for (worker, before) in workers.iter().zip(before) {
        eventually("calls go on", || progress(worker) >= before + 2);
    }
}

/// Ends the load, checks that no call failed, and gives the longest one in milliseconds.
fn unload(workers: &[Worker]) -> u64 {
    let figures = ask_all(workers, "unload");
    let column = |at| figures.iter().copied().skip(at).step_by(3);
    let (calls, lost, longest) = (column(0).sum::<u64>(), column(1).sum::<u64>(), column(2).max());
    println!("{calls} calls, {lost} lost, the longest {} ms", longest.unwrap());
    assert_eq!(lost, 0);
    longest.unwrap()
}

#[test]
#[ignore = "needs redis-server; run .ci/redis"]
fn no_call_is_lost_when_the_server_is_killed_and_restarted() {
    let mut server = Server::start();
    let workers = server.workers::<4>();
    ask_all(&workers, "load");
    work_goes_on(&workers);
    server.kill();
    all_say(&workers, "connected", "false");
    (0..3).for_each(|_| work_goes_on(&workers));
    server.run();
    all_say(&workers, "connected", "true");
    work_goes_on(&workers);
    unload(&workers);

    for worker in &workers {
        assert_eq!(worker.lines_with(LOST).len(), 1);
        assert_eq!(worker.lines_with("Redis is back").len(), 1);
    }
    workers[0].ask("open");
    all_say(&workers, "fetch ok", "circuit_open");
}

#[test]
#[ignore = "needs redis-server; run .ci/redis"]
fn a_stalled_server_stalls_no_call() {
    let server = Server::start();
    let workers = server.workers_with::<4>(&[("TIMEOUT_MS", "100")]);
    ask_all(&workers, "load");
    work_goes_on(&workers);
    server.query::<()>(&["CLIENT", "PAUSE", "4000"]);
    all_say(&workers, "connected", "false");
    work_goes_on(&workers);
    all_say(&workers, "connected", "true");
    assert!(unload(&workers) < 2_000);
}

#[test]
#[ignore = "needs redis-server; run .ci/redis"]
fn a_process_starts_alone_and_delivers_its_orders_later() {
    let mut server = Server::stopped();
    let early = Worker::start(&server.url(), &[]);
    assert_eq!(early.answer(), "joined");
    assert_eq!([early.ask("connected"), early.ask("flush")], ["false", "false"]);
    assert_eq!(early.ask("probe network"), "failed");
    eventually("its own probe closes its breaker", || early.ask("probe ok") == "ok");
    early.ask("force");

    server.run();
    let late = server.workers::<1>();
    all_say(&late, "visit x ok", "circuit_open");
    late[0].ask("reset");
    pass_news(&late[0], &early);
    assert_eq!(early.ask("visit x ok"), "ok");
    assert_eq!(early.lines_with(LOST).len(), 1);
}

#[test]
#[ignore = "needs redis-server; run .ci/redis"]
fn a_report_to_a_chain_does_not_wait_for_the_server_and_still_reaches_the_fleet() {
    let server = Server::start();
    let workers = server.workers::<2>();
    workers[0].ask("model-failed");
    pass_news(&workers[0], &workers[1]);
    for report in ["model-failed", "model-succeeded"] {
        all_say(&workers, "model-state", "HalfOpen");
        // A report that waited would outlast the worker's timeout, which ends its connection.
        server.query::<()>(&["CLIENT", "PAUSE", "60000", "WRITE"]);
        workers[0].ask(report);
        server.query::<()>(&["CLIENT", "UNPAUSE"]);
        pass_news(&workers[0], &workers[1]);
    }
    all_say(&workers, "model-state", "Closed");
    assert_eq!(workers[0].lines_with(LOST), [""; 0]);
}
