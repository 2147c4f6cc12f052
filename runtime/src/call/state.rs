//! What a call keeps once it is more than one healthy attempt.

use std::time::Duration;

use super::Spec;
use super::recover::Failed;
use crate::breaker::{Admission, Answer};
use crate::clock::Time;
use crate::engine::Counters;
use crate::frame::{self, Frame};
use crate::keyed::Key;
use crate::limits::{Hold, Patience, Places, Share, Slot, Taken, Turns};
use crate::report::Reporter;
use crate::run::Claim;
use crate::stop::Cause;
use crate::wait::Boxed;
use crate::{Breaker, Concurrency, Permit, RateLimit, RetryBudget, Run, Stop, What, chain};

/// Fields are dropped in order: the breaker hears of a dropped call before the observers do.
pub(super) struct State<'a> {
    pub(super) spec: &'a Spec,
    pub(super) run: Option<Run>,
    pub(super) key: Option<Key>,

    /// Whether the run has admitted the call.
    pub(super) entered: bool,
    /// What shared budgets said to the call's step, or the run's refusal, until the call enters.
    pub(super) claim: Option<Result<Claim, Stop>>,
    /// The loop guard's refusal, which waits for the run's checks.
    pub(super) refusal: Option<Stop>,
    /// The tool is `unstoppable` and was refused, so this attempt is its last.
    pub(super) last_chance: bool,
    /// Resolves when the run is cancelled, once an attempt has had to wait.
    pub(super) cancelled: Option<Boxed<'static, ()>>,

    /// The call's own deadline, once it has passed `before`.
    pub(super) deadline: Option<Time>,
    /// When the attempt of the call around this one must be over.
    pub(super) outer_limit: Time,
    /// When the next attempt is due.
    pub(super) wake_at: Option<Time>,
    /// The end of the last wait. A sync tool under a paused clock gets no further any other way.
    pub(super) waited_until: Time,
    /// The backoff and holds since the last attempt, which together keep to `max_retry_after`.
    pub(super) waited: Duration,

    pub(super) breaker: Option<&'a Breaker>,
    pub(super) permit: Option<Permit<'a>>,
    pub(super) models: Option<Models>,

    pub(super) turns: Option<Turns<'a>>,
    pub(super) turn: Option<Taken>,
    pub(super) has_shared_turn: bool,
    pub(super) places: Option<Places<'a>>,
    pub(super) slot: Option<Slot<'a>>,
    pub(super) retries: Option<Share<'a>>,

    pub(super) counters: Counters,
    pub(super) last: Option<Failed<'a>>,
    /// For a plan's step, what was decided about `last`.
    #[cfg(feature = "plan")]
    pub(super) verdict: Option<crate::engine::Verdict>,
    #[cfg(feature = "testing")]
    pub(super) injected: Vec<super::inject::Injected>,
    pub(super) report: Reporter,
}

pub(super) struct Models {
    keys: Vec<Key>,
    tried: Vec<bool>,
    current: usize,
}

impl<'a> State<'a> {
    /// `admitted` is there if a first attempt was made without a state, and `frame` is then its own.
    pub(super) fn new(
        spec: &'a Spec,
        breaker: Option<&'a Breaker>,
        admitted: Option<Admission>,
        frame: &Frame,
    ) -> State<'a> {
        // A call keeps to what was around it when it was let in, whoever polls it by now.
        let (run, outer_limit) = match admitted {
            Some(_) => (frame.has(frame::IN_RUN).then(Run::current).flatten(), Time::NEVER),
            None => (Run::current(), Frame::update(Frame::start_clock)),
        };
        let permit = breaker
            .filter(|_| admitted.is_some())
            .map(|breaker| Permit::new(breaker.circuit(None), spec.name.clone(), admitted));
        State {
            report: Reporter::new(spec.name.clone(), run.as_ref(), admitted.is_some().into()),
            spec,
            run,
            key: None,
            entered: admitted.is_some(),
            claim: None,
            refusal: None,
            last_chance: false,
            cancelled: None,
            deadline: None,
            outer_limit,
            wake_at: None,
            waited_until: Time::LONG_AGO,
            waited: Duration::ZERO,
            breaker,
            permit,
            models: None,
            turns: None,
            turn: None,
            has_shared_turn: false,
            places: None,
            slot: None,
            retries: None,
            counters: Counters::default(),
            last: None,
            #[cfg(feature = "plan")]
            verdict: None,
            #[cfg(feature = "testing")]
            injected: Vec::new(),
        }
    }

    pub(super) fn limit(
        &mut self,
        rate: Option<&'a RateLimit>,
        concurrency: Option<&'a Concurrency>,
        retries: Option<&'a RetryBudget>,
    ) {
        self.turns = rate.map(|limit| limit.turns(self.key));
        self.places = concurrency.map(|limit| limit.places(self.key));
        self.retries = retries.map(|budget| budget.share(self.key));
    }

    pub(super) fn use_models(&mut self, breaker: &'a Breaker, models: Vec<Key>) {
        let keys: Vec<_> = models.into_iter().map(|model| model.within(self.key)).collect();
        self.breaker = Some(breaker);
        self.models = Some(Models { tried: vec![false; keys.len()], keys, current: 0 });
    }

    pub(super) fn model(&self) -> usize {
        self.models.as_ref().map_or(0, |models| models.current)
    }

    /// Moves to the first untried model that can be called now or, failing that, to the one whose
    /// server's hint runs out first.
    pub(super) fn take_model(&mut self, now: Time) -> bool {
        let (Some(breaker), Some(models)) = (self.breaker, &self.models) else { return false };
        let mut best: Option<(Time, usize, Permit<'a>)> = None;
        for index in (0..models.keys.len()).filter(|&index| !models.tried[index]) {
            let circuit = breaker.circuit(Some(models.keys[index]));
            let mut permit = Permit::new(circuit, self.spec.name.clone(), None);
            match permit.ask(now) {
                Answer::Go(_) => {
                    best = Some((now, index, permit));
                    break;
                }
                Answer::HeldUntil(until)
                    if self.patience().lasts(until, now)
                        && best.as_ref().is_none_or(|(other, ..)| until < *other) =>
                {
                    best = Some((until, index, permit));
                }
                _ => {}
            }
        }
        let (Some((_, index, permit)), Some(models)) = (best, &mut self.models) else {
            return false;
        };
        models.current = index;
        self.permit = Some(permit);
        true
    }

    /// The refusal when no model can be had.
    pub(super) fn all_models_out(&self, now: Time) -> Stop {
        let keys = self.models.iter().flat_map(|models| &models.keys);
        let back = keys.filter_map(|key| Some(self.breaker?.circuit(Some(*key)).back_at(now)));
        chain::all_out(self.spec.name.clone(), back.filter(|back| *back > now).min(), now)
    }

    /// Counts an attempt that starts now, and sets its frame up.
    pub(super) fn start_attempt(&mut self, frame: &mut Frame) {
        if let Some(models) = &mut self.models {
            models.tried[models.current] = true;
        }
        (self.turn, self.has_shared_turn) = (None, false);
        self.waited = Duration::ZERO;
        self.report.attempts += 1;
        #[cfg(feature = "testing")]
        self.inject();
        *frame = Frame {
            limit: self.limit_on_call(),
            key: frame.key,
            timeout_ms: self.spec.timeout_ms,
            attempt: self.report.attempts,
            flags: super::attempt_flags(self.spec, Frame::current().flags)
                | frame.flags & frame::STABLE_KEY,
            ..Frame::OUTSIDE
        };
    }

    pub(super) fn succeeded(&mut self) {
        self.slot = None;
        if let Some(permit) = self.permit.take() {
            permit.succeeded();
        }
        if let Some(run) = &self.run {
            run.succeeded(self.spec.id());
        }
        self.report.end(What::Succeeded, None, None);
    }

    pub(super) fn now(&self) -> Time {
        Time::now().max(self.waited_until)
    }

    /// When the call must be over, by its own deadline or that of the call around it.
    pub(super) fn limit_on_call(&self) -> Time {
        self.outer_limit.min(self.deadline.unwrap_or(Time::NEVER))
    }

    /// The holds of the call's limits. A model's hint is no reason to keep from the others.
    pub(super) fn holds(&self) -> impl Iterator<Item = &Hold> {
        let holds = self.turns.iter().map(Turns::hold).chain(self.places.iter().map(Places::hold));
        holds.filter(|_| self.models.is_none())
    }

    /// Until when a server has asked the callers of this breaker and these limits to wait.
    pub(super) fn held_until(&self) -> Time {
        let holds = self.holds().map(Hold::until).chain(self.permit.iter().map(Permit::held_until));
        holds.max().unwrap_or(Time::LONG_AGO)
    }

    pub(super) fn patience(&self) -> Patience {
        let left = self.spec.settings.longest_hint().saturating_sub(self.waited);
        Patience { left, limit: self.limit_on_call() }
    }

    /// Leaves a turn that no attempt will use to the next caller. Otherwise calls that are refused
    /// would use up the rate, and could keep a breaker's probe from ever having its turn.
    pub(super) fn give_turn_back(&mut self) {
        if let (Some(turns), Some(turn)) = (&self.turns, self.turn.take()) {
            turns.give_back(turn);
        }
    }

    /// Whether the run would allow an attempt after this wait.
    pub(super) fn check_run(&self, wait: Duration) -> Result<(), Stop> {
        self.run.as_ref().map_or(Ok(()), |run| run.check(&self.spec.name, wait))
    }

    pub(super) fn stop(&self, cause: Cause) -> Stop {
        Stop::new(self.spec.name.clone(), cause)
    }
}
