#[path = "../../../../runtime/src/breaker/health.rs"]
mod health;

use std::rc::Rc;
use std::time::Duration;

use resilient_tools::BreakerState::{Closed, ForcedOpen, HalfOpen, Open};
use resilient_tools_policies::BreakerRule;

use self::health::{Admission, Answer, Change, Health, Outcome};
use crate::both;
use crate::clock::Time;

const START: Time = Time(0);
const COOLED: Time = Time(30);

#[derive(Clone)]
struct Breaker(Rc<Health>, BreakerRule);

impl Breaker {
    fn new(calls: u32) -> Breaker {
        let rule = BreakerRule { calls, percent: None, cool_down: Duration::from_nanos(30) };
        let health = Health::new();
        health.reset(&rule);
        Breaker(Rc::new(health), rule)
    }

    fn opened() -> Breaker {
        let breaker = Breaker::new(1);
        breaker.call(START, Outcome::Failure);
        breaker
    }

    fn ask(&self, now: Time) -> (Option<Admission>, Change) {
        match self.0.ask(&self.1, None, now) {
            (Answer::Go(admission), change) => (Some(admission), change),
            (_, change) => (None, change),
        }
    }

    /// Skips the lock when a permit would.
    fn settle(&self, admission: Admission, outcome: Outcome, now: Time) -> Change {
        let needed = outcome == Outcome::Failure || self.0.is_unsettled();
        needed.then(|| self.0.settle(&self.1, admission, outcome, || now)).flatten()
    }

    /// The change that the call's outcome made, or `None` if it was refused.
    fn call(&self, now: Time, outcome: Outcome) -> Option<Change> {
        Some(self.settle(self.ask(now).0?, outcome, now))
    }

    fn race<A: 'static, B>(
        &self,
        one: fn(&Breaker) -> A,
        other: impl FnOnce(&Breaker) -> B,
    ) -> (A, B) {
        let copy = self.clone();
        both(move || one(&copy), || other(self))
    }
}

#[test]
fn one_of_three_callers_is_the_probe() {
    loom::model(|| {
        let breaker = Breaker::opened();
        let ask = |breaker: &Breaker| breaker.ask(COOLED);
        let (a, (b, c)) = breaker.race(ask, |breaker| breaker.race(ask, ask));
        assert_eq!([a, b, c].iter().filter(|(admission, _)| admission.is_some()).count(), 1);
        assert_eq!(
            [a, b, c].iter().filter_map(|(_, change)| *change).collect::<Vec<_>>(),
            [HalfOpen]
        );
    });
}

#[test]
fn failures_that_race_are_all_counted_and_open_it_once() {
    loom::model(|| {
        let breaker = Breaker::new(2);
        let fail = |breaker: &Breaker| breaker.call(START, Outcome::Failure).flatten();
        let (a, (b, c)) = breaker.race(fail, |breaker| breaker.race(fail, fail));
        assert_eq!([a, b, c].into_iter().flatten().collect::<Vec<_>>(), [Open]);
        assert_eq!((breaker.0.state(START), breaker.0.refusal(START)), (Open, Some(COOLED)));
    });
}

#[test]
fn a_success_that_races_the_last_failure_never_hides_the_opening() {
    loom::model(|| {
        let breaker = Breaker::new(2);
        breaker.call(START, Outcome::Failure);
        let (failed, _) = breaker.race(
            |breaker| breaker.call(START, Outcome::Failure).flatten(),
            |breaker| breaker.call(START, Outcome::Success),
        );
        assert_eq!(breaker.0.state(START), failed.unwrap_or(Closed));
        assert_eq!(breaker.0.clear_epoch().is_none(), failed == Some(Open));
    });
}

#[test]
fn a_late_result_does_not_undo_the_probes() {
    for (late, probe, end) in
        [(Outcome::Failure, Outcome::Success, Closed), (Outcome::Success, Outcome::Failure, Open)]
    {
        loom::model(move || {
            let breaker = Breaker::new(1);
            let early = breaker.ask(START).0.unwrap();
            breaker.call(START, Outcome::Failure);
            let copy = breaker.clone();
            let changes =
                both(move || copy.settle(early, late, COOLED), || breaker.call(COOLED, probe));
            assert_eq!((changes, breaker.0.state(COOLED)), ((None, Some(Some(end))), end));
        });
    }
}

#[test]
fn a_freed_slot_goes_to_one_caller() {
    loom::model(|| {
        let breaker = Breaker::opened();
        let probe = breaker.ask(COOLED).0.unwrap();
        let (during, _) = breaker.race(
            |breaker| breaker.ask(COOLED).0,
            |breaker| breaker.settle(probe, Outcome::Neutral, COOLED),
        );
        assert_ne!(during.is_some(), breaker.ask(COOLED).0.is_some());
    });
}

#[test]
fn forcing_it_open_wins_over_a_probes_success() {
    loom::model(|| {
        let breaker = Breaker::opened();
        breaker.race(
            |breaker| breaker.call(COOLED, Outcome::Success),
            |breaker| breaker.0.force_open(&breaker.1),
        );
        assert_eq!((breaker.0.state(COOLED), breaker.ask(COOLED).0), (ForcedOpen, None));
    });
}
