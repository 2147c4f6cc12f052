use std::time::Duration;

use crate::rig::{Server, all_say, eventually};

#[test]
#[ignore = "needs redis-server; run .ci/redis"]
fn another_process_resumes_a_killed_plan() {
    let server = Server::start();
    let [mut a, b] = server.workers();
    a.tell("plan hang");
    eventually("the second step runs", || !a.lines_with("step two").is_empty());
    // Longer than the lease, which must have been renewed.
    std::thread::sleep(Duration::from_millis(3_500));
    assert_eq!(b.ask("plan finish"), "Busy");
    a.kill();
    eventually("the plan is finished", || b.ask("plan finish") == "21");
    assert_eq!((b.lines_with("step one").len(), b.lines_with("step two").len()), (0, 1));
}

#[test]
#[ignore = "needs redis-server; run .ci/redis"]
fn names_cannot_collide_and_a_lost_claim_saves_nothing() {
    let server = Server::start();
    let [a, b] = server.workers();
    assert_eq!([a.ask("claim x:y z"), a.ask("save first")], ["true", "true"]);
    assert_eq!([b.ask("claim x y:z"), b.ask("read")], ["true", "nothing"]);
    assert_eq!(b.ask("claim x:y z"), "false");

    // The lease runs out, and the connections break.
    server.query::<()>(&["DEL", "resilient:v1:claim:3:x:y:z"]);
    server.query::<()>(&["CLIENT", "KILL", "TYPE", "normal"]);
    assert_eq!(b.ask("claim x:y z"), "true");
    assert_eq!([a.ask("save second"), b.ask("read")], ["false", "first"]);

    b.ask("drop");
    all_say(&[a], "claim x:y z", "true");
}
