//! The simulated service. It knows nothing of policies.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use resilient_tools::{Fault, Kind};

use super::scenario::Scenario;

pub struct Service {
    scenario: Scenario,
    random: Xoshiro256PlusPlus,
    /// When each request in hand is done. The work goes on even if its caller has timed out.
    busy: BinaryHeap<Reverse<Duration>>,
}

impl Service {
    pub fn new(scenario: &Scenario) -> Service {
        // Not the stream that jitter is drawn from.
        let random = Xoshiro256PlusPlus::seed_from_u64(!scenario.seed);
        Service { scenario: scenario.clone(), random, busy: BinaryHeap::new() }
    }

    /// How long a request that arrives now takes, and its fault if it fails.
    pub fn answer(&mut self, now: Duration) -> (Duration, Option<Fault>) {
        let Service { scenario, random, busy } = self;
        while busy.peek().is_some_and(|Reverse(done)| *done <= now) {
            busy.pop();
        }
        let down = scenario.outages.iter().any(|outage| outage.contains(&now));
        let full = !down && scenario.capacity.is_some_and(|most| busy.len() >= most as usize);
        let kind = match full {
            true => Some(Kind::Overloaded),
            false => (down || random.random_bool(scenario.error_rate)).then_some(scenario.fault),
        };
        let Range { start, end } =
            kind.and(scenario.failure_latency.clone()).unwrap_or(scenario.latency.clone());
        let latency = if start < end { random.random_range(start..=end) } else { start };
        if scenario.capacity.is_some() && !down && !full {
            busy.push(Reverse(now + latency));
        }
        let hinted = |fault: Fault| match scenario.retry_after {
            Some(wait) => fault.with_retry_after(wait),
            None => fault,
        };
        (latency, kind.map(Fault::new).map(hinted))
    }
}
