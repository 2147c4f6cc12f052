//! What each contender does to a service that is down, beside the peers.

mod contender;
mod scenarios;

use std::thread;

use contender::Contender;
use scenarios::Scenario;

fn main() {
    // The contenders on the real clock mostly sleep, so all the cells are filled at once.
    let rows = Scenario::ALL.map(|scenario| {
        Contender::ALL.map(|contender| thread::spawn(move || contender.run(scenario)))
    });
    println!("| | {} |", Contender::ALL.map(Contender::name).join(" | "));
    println!("|---|{}", "--:|".repeat(Contender::ALL.len()));
    println!("| Clock | {} |", Contender::ALL.map(Contender::clock).join(" | "));
    for (scenario, cells) in Scenario::ALL.into_iter().zip(rows) {
        let cells = cells.map(|cell| cell.join().expect("the scenario runs to its end"));
        println!("| {} | {} |", scenario.title(), cells.join(" | "));
    }
}
