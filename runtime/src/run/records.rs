//! A run's failure records, folded from the events of its calls.

use std::collections::VecDeque;

use super::failure::{Failure, is_recoverable};
use super::summary::FirstFailure;
use crate::event::{Event, What};

const MAX_RECORDS: usize = 1_000;

#[derive(Debug, Default)]
pub(super) struct Records {
    /// Oldest first, each with its call for as long as that goes on.
    records: VecDeque<(Option<u64>, Failure)>,
    /// The calls that are going on, so that a healthy call searches nothing.
    open: usize,
    pub(super) total: u64,
    pub(super) first_terminal: Option<FirstFailure>,
}

impl Records {
    pub(super) fn to_vec(&self) -> Vec<Failure> {
        self.records.iter().map(|(_, failure)| failure.clone()).collect()
    }

    pub(super) fn fold(&mut self, event: &Event) {
        let found = match event.what {
            What::Recovering | What::GaveUp(_) | What::Refused => {
                self.find(event).or_else(|| self.begin(event))
            }
            What::Succeeded | What::Dropped => self.find(event),
            _ => None,
        };
        let Some(index) = found else { return };
        let (call, failure) = &mut self.records[index];
        match (&event.what, event.action) {
            (What::Recovering, Some(action)) => return failure.start(action, event.wait),
            (What::Recovering, None) => return,
            (What::Succeeded, _) => failure.recover(),
            _ => {
                failure.end(event.action);
                if let (None, Some(tool)) = (&self.first_terminal, &event.tool) {
                    let kind = event.kind.unwrap_or(failure.kind());
                    self.first_terminal = Some(FirstFailure { tool: tool.clone(), kind });
                }
            }
        }
        self.open -= usize::from(call.take().is_some());
    }

    fn find(&self, event: &Event) -> Option<usize> {
        let call = event.call.filter(|_| self.open > 0)?;
        self.records.iter().rposition(|(open, _)| *open == Some(call))
    }

    fn begin(&mut self, event: &Event) -> Option<usize> {
        let (tool, kind) = (event.tool.clone()?, event.kind?);
        if self.records.len() == MAX_RECORDS {
            let oldest = self.records.iter().position(|(call, _)| call.is_none()).unwrap_or(0);
            let (call, _) = self.records.remove(oldest)?;
            self.open -= usize::from(call.is_some());
        }
        self.records.push_back((event.call, Failure::new(tool, kind, is_recoverable(kind))));
        self.open += usize::from(event.call.is_some());
        self.total += 1;
        Some(self.records.len() - 1)
    }
}
