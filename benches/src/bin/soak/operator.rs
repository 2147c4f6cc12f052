//! Someone who keeps retuning the tools, and switches one off and on.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use rand::{random, random_range};
use resilient_tools::Overrides;
use serde_json::json;
use tokio::time::sleep;

use crate::promises::Promise;

/// Odd from just after `notify` is switched off until just before it is switched on.
static PHASE: AtomicU64 = AtomicU64::new(0);

/// Which spell of `off` is under way, if one certainly is.
pub fn spell_of_off() -> Option<u64> {
    Some(PHASE.load(SeqCst)).filter(|phase| phase % 2 == 1)
}

pub async fn operate() {
    loop {
        retune(true);
        PHASE.fetch_add(1, SeqCst);
        keep_retuning(!Promise::OffHolds.is_to_be_broken()).await;
        PHASE.fetch_add(1, SeqCst);
        keep_retuning(false).await;
    }
}

async fn keep_retuning(off: bool) {
    for _ in 0..5 {
        retune(off);
        sleep(Duration::from_millis(200)).await;
    }
}

fn retune(off: bool) {
    let overrides = json!({
        "notify": { "off": off, "concurrency": format!("{}, queue 5000", random_range(500..600)) },
        "search": { "timeout": format!("{}s", random_range(8..12)), "attempts": random_range(3..6) },
        "delegate": { "concurrency": format!("{}, queue 5000", random_range(1900..2100)) },
        "order": { "hedge": if random() { "20ms" } else { "1s" } },
        "chat": { "idle_timeout": format!("{}s", random_range(8..12)) },
    });
    let overrides: Overrides = serde_json::from_value(overrides).expect("it is a map of maps");
    overrides.apply().expect("the overrides suit the tools");
}
