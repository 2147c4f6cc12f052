//! One way to make a call, and the loop that repeats it.

use std::hint::black_box;

use benches::peers::task::MOST_STEPS;
use benches::{Error, Wrapped};
use resilient_tools::{Budget, Observer, Run};
use tokio::runtime::{Builder, Runtime};

use crate::tools::FAILING;

/// What a contender stands for in its row.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Ours,
    Peer,
    /// Shown for scale, and never the best peer.
    Reference,
}

/// How the calls are made, and how each must end.
#[derive(Clone, Copy, PartialEq)]
pub enum Setting {
    Healthy,
    InRun,
    /// In a run whose observer, on its own thread, does nothing with the events.
    Observed,
    Refused,
}

type Repeat = Box<dyn Fn(&Runtime, u64) + Sync>;

pub struct Contender {
    pub name: &'static str,
    pub role: Role,
    pub threads: usize,
    pub future_size: Option<usize>,
    repeat: Repeat,
    /// What the other threads run, if not the same.
    partner: Option<Box<Contender>>,
}

pub fn runtime() -> Runtime {
    Builder::new_current_thread().enable_time().build().expect("a runtime can be built")
}

impl Contender {
    /// Calls are made in a spawned task, as a server makes them.
    pub fn new(name: &'static str, role: Role, setting: Setting, tool: impl Wrapped) -> Contender {
        let future_size = Some(size_of_val(&tool.clone().call(0)));
        let observer = (setting == Setting::Observed)
            .then(|| Observer::new(|event| _ = black_box(event)).expect("a thread can be started"));
        let repeat = Box::new(move |runtime: &Runtime, calls| {
            let calls = repeat(tool.clone(), calls, setting != Setting::Refused);
            let task = match setting {
                Setting::InRun | Setting::Observed => {
                    let run = Run::builder().budget(Budget::new().steps(MOST_STEPS));
                    let run = observer.iter().fold(run, |run, observer| run.observer(observer));
                    runtime.spawn(run.build().scope(calls))
                }
                Setting::Healthy | Setting::Refused => runtime.spawn(calls),
            };
            runtime.block_on(task).expect("every call ends as its row expects");
            if let Some(lost @ 1..) = observer.as_ref().map(Observer::lost) {
                eprintln!(
                    "warning: {lost} events were lost, which costs less than delivering them"
                );
            }
        });
        Contender { name, role, threads: 1, future_size, repeat, partner: None }
    }

    /// Fails calls until the breaker opens.
    pub fn opened(
        name: &'static str,
        role: Role,
        runtime: &Runtime,
        mut tool: impl Wrapped,
    ) -> Self {
        let opened = (0..100).any(|_| {
            runtime.block_on(tool.call(FAILING)).map_err(Into::into) == Err(Error::Refused)
        });
        assert!(opened, "the breaker of {name} did not open");
        Contender::new(name, role, Setting::Refused, tool)
    }

    pub fn blocking<E>(
        name: &'static str,
        role: Role,
        tool: impl Fn(u64) -> Result<u64, E> + Sync + 'static,
    ) -> Contender {
        let repeat = Box::new(move |_: &Runtime, calls| {
            for input in 0..calls {
                check(tool(black_box(input)), true);
            }
        });
        Contender { name, role, threads: 1, future_size: None, repeat, partner: None }
    }

    pub fn on_threads(self, threads: usize) -> Contender {
        Contender { threads, ..self }
    }

    /// On two threads, of which the second runs `partner`.
    pub fn beside(self, partner: Contender) -> Contender {
        Contender { threads: 2, partner: Some(Box::new(partner)), ..self }
    }

    pub fn partner(&self) -> &Contender {
        self.partner.as_deref().unwrap_or(self)
    }

    /// Makes `calls` calls on this thread.
    pub fn run(&self, runtime: &Runtime, calls: u64) {
        (self.repeat)(runtime, calls);
    }
}

async fn repeat(mut tool: impl Wrapped, calls: u64, healthy: bool) {
    for input in 0..calls {
        check(tool.call(black_box(input)).await, healthy);
    }
}

/// A contender that skipped its work would look fast, so every outcome is checked.
#[inline(always)]
fn check<E>(outcome: Result<u64, E>, healthy: bool) {
    assert!(outcome.is_ok() == healthy, "a call did not end as its row expects");
    if let Ok(value) = outcome {
        black_box(value);
    }
}
