//! What travels on an agent's event stream.

use std::fmt::Debug;
use std::time::Duration;

use resilient_tools::{Action, Chain, Fault, Kind, Switch, breaker};
use serde::Serialize;
use serde::de::DeserializeOwned;

#[track_caller]
fn round_trip<T: Clone + Debug + PartialEq + Serialize + DeserializeOwned>(value: &T) {
    let json = serde_json::to_string(value).unwrap();
    assert_eq!(serde_json::from_str::<T>(&json).unwrap(), value.clone(), "{json}");
}

#[test]
fn kinds_and_faults() {
    for kind in Kind::ALL {
        round_trip(kind);
        round_trip(&Fault::new(*kind));
        round_trip(
            &Fault::new(*kind).with_retry_after(Duration::from_millis(1500)).without_retry(),
        );
    }
}

#[test]
fn a_stored_fault_still_reads() {
    let stored = r#"{"kind":"timeout","retry_after":{"secs":2,"nanos":0},"no_retry":true}"#;
    let fault = Fault::new(Kind::Timeout).with_retry_after(Duration::from_secs(2)).without_retry();
    assert_eq!(serde_json::from_str::<Fault>(stored).unwrap(), fault);

    let newer = r#"{"kind":"solar_flare","flux":9}"#;
    assert_eq!(serde_json::from_str::<Fault>(newer).unwrap(), Fault::new(Kind::Unknown));
}

#[test]
fn actions() {
    use Action::*;
    let fixed = Fixed(Duration::from_millis(250));
    for action in [Retry, fixed, ReduceContext, SwitchModel, Fallback, Fail, Skip, Replan] {
        round_trip(&action);
    }
    for action in [Handoff, Terminate] {
        round_trip(&action);
    }
}

#[test]
fn stops() {
    round_trip(&Chain::<String>::new([]).current().unwrap_err());
    let chain = Chain::new(["a"]).with_breaker(breaker!("1/30s"));
    let Switch::Exhausted(stop) = chain.failed(&"a") else { panic!("the only model is out") };
    round_trip(&stop);
}
