//! Each contender behind one type, on the best clock that it can use.

use std::sync::Arc;
use std::time::Duration;

use benches::peers::{self, Settings, backon, seatbelt, tower};
use benches::{Answer, Body, Wrapped};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use resilient_tools::{Breaker, breaker, resilient};
use tick::{Clock, ClockControl};
use tokio::time::{Instant, sleep};

use crate::scenarios::Scenario;

/// Breakers that read the system's clock run in real time, with every duration divided by this.
const SPEED_UP: f64 = 10.0;

#[derive(Clone, Copy)]
pub enum Contender {
    Ours,
    BackonFailsafe,
    BackonRecloser,
    Seatbelt,
    TowerResilience,
}

impl Contender {
    pub const ALL: [Contender; 5] = [
        Contender::Ours,
        Contender::BackonFailsafe,
        Contender::BackonRecloser,
        Contender::Seatbelt,
        Contender::TowerResilience,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Contender::Ours => "ours",
            Contender::BackonFailsafe => "backon+failsafe",
            Contender::BackonRecloser => "backon+recloser",
            Contender::Seatbelt => "seatbelt",
            Contender::TowerResilience => "tower-resilience",
        }
    }

    pub fn clock(self) -> String {
        if self.has_virtual_clock() { "virtual".to_owned() } else { format!("real, ÷{SPEED_UP}") }
    }

    fn has_virtual_clock(self) -> bool {
        matches!(self, Contender::Ours | Contender::Seatbelt)
    }

    pub fn run(self, scenario: Scenario) -> String {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .start_paused(self.has_virtual_clock())
            .build()
            .expect("a runtime can be built");
        runtime.block_on(async { scenario.run(&Stage::new(self)).await })
    }
}

/// A service, or a contender around one.
#[derive(Clone)]
pub struct Service(Arc<dyn Fn() -> BoxFuture<'static, Answer> + Send + Sync>);

impl Service {
    pub fn new<F>(call: impl Fn() -> F + Send + Sync + 'static) -> Service
    where
        F: Future<Output = Answer> + Send + 'static,
    {
        Service(Arc::new(move || call().boxed()))
    }

    pub fn call(&self) -> BoxFuture<'static, Answer> {
        (self.0)()
    }

    fn body(self) -> impl Body {
        move |_| self.call()
    }

    fn of(wrapped: impl Wrapped) -> Service {
        Service::new(move || {
            let mut wrapped = wrapped.clone();
            async move { wrapped.call(0).await.map_err(Into::into) }
        })
    }
}

/// What stands around a service, beside retry.
#[derive(Clone, Copy, PartialEq)]
pub enum Layers {
    RetryOnly,
    Breaker,
    BreakerAndTimeout,
}

/// One contender and its clock.
#[derive(Clone)]
pub struct Stage {
    contender: Contender,
    seatbelt_clock: Clock,
}

impl Stage {
    fn new(contender: Contender) -> Stage {
        let control = ClockControl::new();
        let seatbelt_clock = control.to_clock();
        if let Contender::Seatbelt = contender {
            // seatbelt has a virtual clock of its own, which this keeps in step with tokio's.
            tokio::spawn(async move {
                let step = Duration::from_millis(5);
                loop {
                    sleep(step).await;
                    control.advance(step);
                }
            });
        }
        Stage { contender, seatbelt_clock }
    }

    /// So many of the scenario's seconds, on this contender's clock.
    pub fn seconds(&self, seconds: f64) -> Duration {
        let speed_up = if self.contender.has_virtual_clock() { 1.0 } else { SPEED_UP };
        Duration::from_secs_f64(seconds / speed_up)
    }

    pub fn seconds_since(&self, start: Instant) -> f64 {
        start.elapsed().div_duration_f64(self.seconds(1.0))
    }

    pub fn wrap(&self, layers: Layers, service: Service) -> Service {
        let settings = Settings {
            base: self.seconds(0.1),
            cap: self.seconds(10.0),
            // Out of reach: one call through three layers makes at most 125 requests.
            failures: if layers == Layers::RetryOnly { 1000 } else { 3 },
            cool_down: self.seconds(30.0),
        };
        let limit = (layers == Layers::BreakerAndTimeout).then(|| self.seconds(10.0));
        let (body, clock) = (service.clone().body(), &self.seatbelt_clock);
        match (self.contender, limit) {
            (Contender::Ours, _) => ours(layers, service),
            (Contender::BackonFailsafe, None) => Service::of(backon::with_failsafe(settings, body)),
            (Contender::BackonFailsafe, Some(limit)) => {
                Service::of(backon::with_failsafe(settings, peers::with_timeout(limit, body)))
            }
            (Contender::BackonRecloser, None) => Service::of(backon::with_recloser(settings, body)),
            (Contender::BackonRecloser, Some(limit)) => {
                Service::of(backon::with_recloser(settings, peers::with_timeout(limit, body)))
            }
            (Contender::Seatbelt, None) => Service::of(seatbelt::plain(settings, clock, body)),
            (Contender::Seatbelt, Some(limit)) => {
                Service::of(seatbelt::with_timeout(settings, clock, limit, body))
            }
            (Contender::TowerResilience, None) => Service::of(tower::plain(settings, body)),
            (Contender::TowerResilience, Some(limit)) => {
                Service::of(tower::with_timeout(settings, limit, body))
            }
        }
    }
}

fn ours(layers: Layers, service: Service) -> Service {
    let breaker = Arc::new(breaker!("3/30s"));
    Service::new(move || {
        let (breaker, service) = (Arc::clone(&breaker), service.clone());
        async move {
            match layers {
                Layers::RetryOnly => retry_only(&service).await,
                Layers::Breaker => with_breaker(&breaker, &service).await,
                Layers::BreakerAndTimeout => with_timeout(&breaker, &service).await,
            }
        }
    })
}

#[resilient(retry = "backoff(0.1,10,full_jitter)")]
async fn retry_only(service: &Service) -> Answer {
    service.call().await
}

#[resilient(retry = "backoff(0.1,10,full_jitter)", breaker = breaker)]
async fn with_breaker(breaker: &Breaker, service: &Service) -> Answer {
    service.call().await
}

#[resilient(retry = "backoff(0.1,10,full_jitter)", breaker = breaker, timeout = "10s")]
async fn with_timeout(breaker: &Breaker, service: &Service) -> Answer {
    service.call().await
}
