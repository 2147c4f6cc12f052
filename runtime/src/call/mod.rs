//! Driving one call. The attribute, run-time tools and plans all go through this loop, which
//! [`turn`] has in a shorter form:
//!
//! ```text
//! let mut call = Call::new(&SPEC, breaker);
//! let failure = loop {
//!     let failure = match call.ready().await {          // waits, then asks every layer
//!         Err(stop) => Failure::Stopped(stop),
//!         Ok(()) => match call.attempt(timer, body).await {
//!             Ok(value) => { call.succeeded(); return Ok(value) }
//!             Err(failure) => failure,
//!         },
//!     };
//!     let failure = call.failed(failure, classify, row);  // asks the engine
//!     if !call.again() { break failure }
//! };
//! ```
//!
//! A [`Call`] is small, and its inlined methods serve a healthy call by themselves. Anything more
//! (a failure, a wait in a run, a deadline, a limit, a listener) gives it a boxed [`State`], whose
//! methods are not generic and hold every rule.

mod admit;
pub(crate) mod argument;
pub(crate) mod failure;
pub(crate) mod futures;
mod hedge;
pub(crate) mod hook;
#[cfg(feature = "testing")]
mod inject;
mod inside;
mod light;
#[cfg(feature = "plan")]
mod plan;
mod recover;
mod spec;
mod state;
pub(crate) mod timer;
pub(crate) mod turn;

use std::mem::ManuallyDrop;

use resilient_tools_policies::Row;
use serde::Serialize;

use self::admit::Wait;
use self::failure::{Failure, Stops, ToolResult};
use self::futures::{Attempt, Ready};
use self::recover::{Next, Origin};
pub use self::spec::Spec;
use self::state::State;
use crate::breaker::Admission;
use crate::chain::Models;
use crate::clock::Time;
use crate::frame::{self, Frame, Mark, Place};
use crate::guard::{Loop, Ticket};
use crate::keyed::Key;
use crate::report::{Advice, Reporter, advise};
use crate::stop::Cause;
use crate::{
    Action, Breaker, Classify, Concurrency, Fault, Kind, RateLimit, RetryBudget, Run, Stop, What,
};

/// One call of a tool, from before its first attempt to its end.
pub struct Call<'a> {
    spec: &'a Spec,
    breaker: Option<&'a Breaker>,
    /// Dropped by hand, so that a call without one ends in a single inlined test.
    full: ManuallyDrop<Option<Box<Full<'a>>>>,
    stage: Stage,
}

/// Where a call stands in its loop.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    New,
    /// The first attempt was let in, at this epoch of the breaker, and there is no state.
    Light {
        epoch: u32,
        mark: Mark,
    },
    /// The breaker was open until then when it was asked, and there is no state.
    Refused {
        until: Time,
        now: Time,
    },
    /// An attempt was let in, and there is a state.
    Admitted,
    Failed(Next),
}

struct Full<'a> {
    /// What the call waits for. It is dropped first, to leave any queue before the call ends.
    wait: Option<Wait<'a>>,
    state: State<'a>,
    /// That of the latest attempt.
    frame: Frame,
    /// The frame around the call, while its body runs.
    outer: Frame,
}

impl<'a> Call<'a> {
    /// A call that has not been admitted yet.
    #[inline]
    #[must_use]
    pub fn new(spec: &'a Spec, breaker: Option<&'a Breaker>) -> Call<'a> {
        Call { spec, breaker, full: ManuallyDrop::new(None), stage: Stage::New }
    }

    /// Gives the call the state of one host or tenant.
    pub fn key(&mut self, key: Key) {
        self.state().key = Some(key);
    }

    /// Puts the call under load limits. Any key must have been given.
    pub fn limit(
        &mut self,
        rate: Option<&'a RateLimit>,
        concurrency: Option<&'a Concurrency>,
        retries: Option<&'a RetryBudget>,
    ) {
        self.state().limit(rate, concurrency, retries);
    }

    /// Gives the call its models. Their state is kept by the call's own breaker, or else by the
    /// chain's, or else by `spare`. Any key must have been given.
    pub fn models<M, C>(&mut self, chain: &'a C, spare: &'a Breaker) -> &'a [M]
    where
        M: Serialize,
        C: Models<M> + ?Sized,
    {
        let (models, of_chain) = chain.parts();
        let breaker = self.breaker.or(of_chain).unwrap_or(spare);
        self.state().use_models(breaker, models.iter().map(Key::of).collect());
        models
    }

    /// The position in its chain of the model for the attempt that was just admitted.
    #[must_use]
    pub fn model(&self) -> usize {
        self.full.as_ref().map_or(0, |full| full.state.model())
    }

    /// Shows the call to the loop guard. A refusal comes out of [`Call::ready`], after the run's.
    #[inline]
    pub fn guard(&mut self, identity: Option<u64>) -> Ticket {
        let rule = self.spec.guard.as_ref().filter(|_| !Frame::current().has(frame::GUARDED));
        let Some(rule) = rule else { return Ticket::default() };
        match identity.map(|identity| Ticket::take(self.spec, rule, identity)) {
            Some(Ok(ticket)) => return ticket,
            Some(Err(Loop { repeats, period })) => {
                let stop = Stop::new(self.spec.name.clone(), Cause::Loop { repeats, period });
                self.state().refusal = Some(stop);
            }
            None => advise(&self.spec.name, self.spec.id(), Advice::Unhashable),
        }
        Ticket::default()
    }

    /// Whether no attempt has been made.
    #[inline]
    #[must_use]
    pub fn is_new(&self) -> bool {
        self.frame().attempt == 0
    }

    /// Passes the layers outside `before`: the run's checks and the loop guard.
    pub fn enter<S: Stops>(&mut self) -> Ready<'_, 'a, S> {
        Ready::new(self, true)
    }

    /// Waits out any backoff, and passes every layer outside the attempt.
    #[inline]
    pub fn ready<S: Stops>(&mut self) -> Ready<'_, 'a, S> {
        Ready::new(self, false)
    }

    /// Runs an async attempt that was admitted.
    #[inline]
    pub fn attempt<S, T, F>(&mut self, timer: T, body: F) -> Attempt<'_, 'a, T, F, S> {
        Attempt::new(self, timer, body)
    }

    /// Runs a sync attempt that was admitted.
    #[inline(always)]
    pub fn attempt_blocking<S: Stops, R: ToolResult>(
        &mut self,
        body: impl FnOnce() -> R,
    ) -> Result<R::Ok, Failure<R::Err, S>> {
        #[cfg(feature = "testing")]
        if let Some(stop) = self.injected_blocking().and_then(S::accept) {
            return Err(Failure::Stopped(stop));
        }
        self.within(None, body).into_result().map_err(Failure::Own)
    }

    /// Where the call's hooks run: inside it, as far as steps and the loop guard go.
    #[must_use]
    pub fn place(&self) -> Place {
        Place(place_flags(self.spec, Frame::current().flags))
    }

    /// Decides what follows a failure. It takes the failure and gives it back because a future
    /// that borrows an error holds it across every later `await`, which can cost it its `Send`.
    #[inline]
    pub fn failed<E, S: Stops>(
        &mut self,
        failure: Failure<E, S>,
        classify: impl FnOnce(&E) -> Fault,
        row: impl FnOnce(Option<&E>, Kind) -> Row<'a>,
    ) -> Failure<E, S> {
        let (error, fault, origin) = match &failure {
            Failure::Own(error) => (Some(error), classify(error), Origin::Attempt),
            Failure::Refused(error) => (Some(error), classify(error), Origin::Refusal),
            Failure::Stopped(stop) => (None, stop.get().classify(), Origin::of(stop.get())),
        };
        self.decide(fault, row(error, fault.kind()), origin);
        failure
    }

    /// The kind of the last failure, unless it was a refusal.
    #[must_use]
    pub fn failed_with(&self) -> Option<Kind> {
        self.full.as_ref()?.state.last_attempt_kind()
    }

    /// Whether the arguments are to be shrunk now. If so, [`Call::reduced`] must follow.
    #[must_use]
    pub fn reducing(&self) -> bool {
        self.stage == Stage::Failed(Next::Reduce)
    }

    /// Says whether shrinking freed anything.
    pub fn reduced(&mut self, freed: bool) {
        let (state, frame) = self.state_and_frame();
        self.stage = Stage::Failed(state.reduced(freed, frame));
    }

    /// Whether an attempt has been let in, so that [`Call::ready`] is to be skipped.
    #[inline(always)]
    #[must_use]
    pub fn is_admitted(&self) -> bool {
        matches!(self.stage, Stage::Light { .. } | Stage::Admitted)
    }

    /// Whether there is to be another attempt.
    #[inline]
    #[must_use]
    pub fn again(&self) -> bool {
        self.stage == Stage::Failed(Next::Again)
    }

    /// If the fallback is to answer, what is left of the call. It borrows nothing, so that the
    /// fallback can have the receiver and the arguments.
    pub fn fallback(&mut self) -> Option<Fallback> {
        let place = self.place();
        let is_due = self.stage == Stage::Failed(Next::Fallback);
        let state = &mut self.full.as_mut().filter(|_| is_due)?.state;
        let kind = state.last_kind()?;
        Some(Fallback { place, kind, report: state.report.take() })
    }

    #[inline]
    fn decide(&mut self, fault: Fault, row: Row<'a>, origin: Origin) {
        if origin == Origin::Breaker && self.ends_unheard(row) {
            return;
        }
        let Full { wait, state, frame, .. } = self.full();
        *wait = None;
        self.stage = Stage::Failed(state.failed(fault, row, origin, frame));
    }

    #[inline]
    fn frame(&self) -> Frame {
        match self.stage {
            Stage::Light { mark, .. } => mark.frame(),
            _ => self.full.as_ref().map_or(Frame::OUTSIDE, |full| full.frame),
        }
    }

    fn state(&mut self) -> &mut State<'a> {
        self.state_and_frame().0
    }

    fn state_and_frame(&mut self) -> (&mut State<'a>, &mut Frame) {
        let full = self.full();
        (&mut full.state, &mut full.frame)
    }

    #[inline]
    fn full(&mut self) -> &mut Full<'a> {
        let Call { spec, breaker, full, stage } = self;
        full.get_or_insert_with(|| Full::new(spec, *breaker, stage))
    }
}

impl<'a> Full<'a> {
    /// Takes over from a light attempt, if there is one.
    #[cold]
    #[inline(never)]
    fn new(spec: &'a Spec, breaker: Option<&'a Breaker>, stage: &mut Stage) -> Box<Full<'a>> {
        let (mut admitted, mut frame) = (None, Frame::OUTSIDE);
        if let Stage::Light { epoch, mark } = *stage {
            (admitted, frame) = (Some(Admission { epoch, lease: None }), mark.frame());
            *stage = Stage::Admitted;
        }
        let state = State::new(spec, breaker, admitted, &frame);
        Box::new(Full { wait: None, state, frame, outer: Frame::OUTSIDE })
    }
}

impl Drop for Call<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        #[inline(never)]
        fn free(full: &mut Option<Box<Full<'_>>>) {
            *full = None;
        }
        if self.full.is_some() {
            std::hint::cold_path();
            free(&mut self.full);
        }
    }
}

/// A call whose fallback is answering.
pub struct Fallback {
    /// Where the fallback runs.
    pub place: Place,
    kind: Kind,
    report: Reporter,
}

impl Fallback {
    /// Ends the call with the fallback's result.
    pub fn answered<T, E>(mut self, result: Result<T, E>) -> Result<T, E> {
        self.end(result.is_ok());
        result
    }

    fn end(&mut self, answered: bool) {
        if answered {
            tell_outer_call(None, false);
            return self.report.end(What::Succeeded, Some(self.kind), Some(Action::Fallback));
        }
        self.report.end(What::GaveUp(crate::GiveUp::Policy), Some(self.kind), Some(Action::Fail));
        if let Some(run) = Run::current() {
            run.decided(&self.report.tool, self.kind, Action::Fail);
        }
    }
}

/// The row of a named policy for an error or, for a refusal, for its kind alone.
pub fn row_of<'a, P: crate::PolicyFor<E>, E>(error: Option<&E>, kind: Kind) -> Row<'a> {
    error.map_or_else(|| P::row(kind), |error| P::row_for(error, kind))
}

/// Tells the call around this one whether this one has dealt with a kind for both of them.
fn tell_outer_call(spent: Option<Kind>, escalated: bool) {
    if spent.is_none() && Mark::current() != Mark::WHOLE {
        return;
    }
    Frame::update(|outer| {
        outer.spent = spent.filter(|_| outer.attempt > 0);
        outer.flags = outer.flags & !frame::ESCALATED
            | if escalated && outer.attempt > 0 { frame::ESCALATED } else { 0 };
    });
}

#[inline(always)]
fn place_flags(spec: &Spec, outer: u8) -> u8 {
    let flag = |set: bool, flag: u8| if set { flag } else { 0 };
    outer & frame::PLACE
        | flag(!spec.is(Spec::PLAN_STEP), frame::IN_CALL)
        | flag(spec.guard.is_some(), frame::GUARDED)
}

/// The flags that an attempt starts with.
#[inline(always)]
fn attempt_flags(spec: &Spec, outer: u8) -> u8 {
    let effect = match (spec.is(Spec::IDEMPOTENT), spec.is(Spec::WRITE)) {
        (true, _) => frame::REPEATABLE,
        (false, true) => frame::WROTE,
        (false, false) => 0,
    };
    place_flags(spec, outer) | effect
}
