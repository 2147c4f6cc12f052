//! Short const spellings of checked values, for what the macros emit.
//!
//! rustc spends its time on a tool's options by the expression, the path and the borrowed array, so
//! these take plain numbers. Durations are in nanoseconds.

use std::time::Duration;

use crate::table::{FAIL, TERMINATE};
use crate::{Action, Backoff, BreakerRule, Jitter, Kind, Options, Row, Settings, Step};

/// `backoff(base, cap, jitter)`.
#[must_use]
pub const fn backoff(base: u64, cap: u64, jitter: Jitter) -> Action {
    Action::Backoff(Backoff::new(Duration::from_nanos(base), Duration::from_nanos(cap), jitter))
}

/// `fixed(wait)`.
#[must_use]
pub const fn fixed(wait: u64) -> Action {
    Action::Fixed(Duration::from_nanos(wait))
}

impl Settings {
    /// Sets `attempts`.
    #[must_use]
    pub const fn attempts(self, attempts: u32) -> Settings {
        Settings { attempts: Some(attempts), ..self }
    }

    /// Sets `timeout`.
    #[must_use]
    pub const fn timeout(self, limit: u64) -> Settings {
        Settings { timeout: Some(Duration::from_nanos(limit)), ..self }
    }

    /// Sets `deadline`.
    #[must_use]
    pub const fn deadline(self, limit: u64) -> Settings {
        Settings { deadline: Some(Duration::from_nanos(limit)), ..self }
    }

    /// Sets `max_retry_after`.
    #[must_use]
    pub const fn max_retry_after(self, limit: u64) -> Settings {
        Settings { max_retry_after: Some(Duration::from_nanos(limit)), ..self }
    }

    /// Sets `breaker`. A `percent` of 0 is none.
    #[must_use]
    pub const fn breaker(self, calls: u32, percent: u8, cool_down: u64) -> Settings {
        let percent = if percent == 0 { None } else { Some(percent) };
        let cool_down = Duration::from_nanos(cool_down);
        Settings { breaker: Some(BreakerRule { calls, percent, cool_down }), ..self }
    }
}

/// [`Options::table`], the table that `retry` and `fallback` stand for, as a constant.
pub struct Sugar {
    steps: [Step; 2],
    /// For each of [`Kind::ALL`], the place of its row in [`Sugar::steps_at`].
    places: &'static [u8],
}

impl Sugar {
    /// The table in which every kind fails.
    pub const EMPTY: Sugar = Sugar::new(Action::Fail, 1, &[]);

    /// The table from its [`parts`](Sugar::parts).
    #[must_use]
    pub const fn new(retry: Action, times: u32, places: &'static [u8]) -> Sugar {
        Sugar { steps: [Step::new(retry, times), Step::new(Action::Fallback, 1)], places }
    }

    /// The retry step of these options' table, and the row of each kind.
    #[must_use]
    pub fn parts(options: &Options) -> (Step, Vec<u8>) {
        let table = options.table();
        let retry = table.row(Kind::Timeout).steps.iter().find(|step| step.action().is_retry());
        let retry = retry.copied().unwrap_or(Sugar::EMPTY.steps[0]);
        let sugar = Sugar::new(retry.action(), retry.times(), &[]);
        let place = |kind: &Kind| {
            let steps = table.row(*kind).steps;
            (0..=u8::MAX).find(|place| sugar.steps_at(*place) == steps).unwrap_or_default()
        };
        (retry, Kind::ALL.iter().map(place).collect())
    }

    /// The row for a kind.
    #[inline]
    #[must_use]
    pub fn row(&self, kind: Kind) -> Row<'_> {
        let place = self.places.get(kind as usize).copied().unwrap_or_default();
        Row { id: place.into(), steps: self.steps_at(place) }
    }

    /// Every row that such a table can have.
    #[inline]
    fn steps_at(&self, place: u8) -> &[Step] {
        match place {
            0 => FAIL,
            1 => TERMINATE,
            2 => &self.steps[..1],
            3 => &self.steps[1..],
            _ => &self.steps,
        }
    }
}
