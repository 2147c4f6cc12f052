//! One policy, checked against a tool and given its state. A call keeps the one it began with.

use std::sync::Arc;

use resilient_tools_policies::{Facts, Options, Row, Table};

use super::error::{PolicyError, finding};
use super::{AnyPolicy, AnyPolicyFor, ToolBuilder, check};
use crate::call::Spec;
use crate::label::Label;
use crate::{Breaker, Concurrency, Kind, RateLimit, RetryBudget};

pub(super) struct Armed<P> {
    pub(super) tool: Arc<ToolBuilder>,
    pub(super) policy: P,
    /// What the attribute's options stand for, on this tool.
    table: Option<Table>,
    pub(super) options: Options,
    pub(super) facts: Facts,
    pub(super) breaker: Option<Arc<Breaker>>,
    pub(super) rate: Option<Arc<RateLimit>>,
    pub(super) concurrency: Option<Arc<Concurrency>>,
    pub(super) retries: Option<Arc<RetryBudget>>,
}

impl<P: AnyPolicy> Armed<P> {
    /// Takes over the state of each rule that is the same in `old`.
    pub(super) fn new(
        tool: Arc<ToolBuilder>,
        policy: P,
        old: Option<&Armed<P>>,
    ) -> Result<Armed<P>, PolicyError> {
        let own = tool.options.clone()?;
        let options = merge(&own, &policy.options(), tool.shape.fallback);
        let (facts, table) = match policy.table_facts() {
            Some(facts) => (facts, None),
            None => {
                let table = options.table();
                (table.facts(), Some(table))
            }
        };

        let mut findings = check::merged(&options, facts, tool.write && !tool.idempotent);
        if table.is_some() {
            findings.extend(check::alone(&options));
        }
        let lacking = check::lacking(&options, facts, tool.shape);
        findings.extend(lacking.map(|(cause, fix)| finding(cause, fix)));
        if own.retry.is_some() {
            findings.push(finding(
                "`retry` and a policy cannot both be given",
                "`retry` stands for a table of its own; move it into the policy",
            ));
        }
        if !findings.is_empty() {
            return Err(PolicyError::about(&format!("tool `{}`", &*tool.name), &findings));
        }

        macro_rules! state {
            ($field:ident: $type:ident, $($rule:tt)+) => {
                match old.filter(|old| old.options.$($rule)+ == options.$($rule)+) {
                    Some(old) => old.$field.clone(),
                    None => options.$($rule)+.map(|rule| {
                        Arc::new($type::labelled(rule, Label::Named(tool.name.clone())))
                    }),
                }
            };
        }
        Ok(Armed {
            breaker: state!(breaker: Breaker, settings.breaker),
            rate: state!(rate: RateLimit, rate_limit),
            concurrency: state!(concurrency: Concurrency, concurrency),
            retries: state!(retries: RetryBudget, retry_budget),
            tool,
            policy,
            table,
            options,
            facts,
        })
    }

    /// `once` makes the call a `write` that is not `idempotent`, whatever the tool is.
    pub(super) fn spec(&self, blocking: bool, once: bool) -> Spec {
        let Armed { tool, options, facts, .. } = self;
        let traits = [
            (Spec::SYNC, blocking),
            (Spec::WRITE, tool.write || once),
            (Spec::IDEMPOTENT, tool.idempotent && !once),
            (Spec::RETRY_NESTED, tool.retry_nested),
            (Spec::FALLBACK, facts.fallback),
            (Spec::RETRIES, facts.retries),
        ];
        let traits = traits.into_iter().filter(|(_, has)| *has).map(|(bit, _)| bit).sum();
        let mut spec = Spec::named(tool.name.clone(), Some(tool.id), options.settings).with(traits);
        (spec.max_calls, spec.guard) = (options.max_calls, options.loop_guard);
        spec
    }

    pub(super) fn row<E>(&self, error: Option<&E>, kind: Kind) -> Row<'_>
    where
        P: AnyPolicyFor<E>,
    {
        self.table.as_ref().map_or_else(|| self.policy.row_of(error, kind), |table| table.row(kind))
    }
}

/// The tool's own options, with the policy's filling in.
fn merge(own: &Options, policy: &Options, fallback: bool) -> Options {
    Options {
        retry: policy.retry,
        settings: own.settings.or(policy.settings),
        loop_guard: own.loop_guard.or(policy.loop_guard),
        max_calls: own.max_calls.or(policy.max_calls),
        rate_limit: own.rate_limit.or(policy.rate_limit),
        concurrency: own.concurrency.or(policy.concurrency),
        hedge: own.hedge.or(policy.hedge),
        retry_budget: own.retry_budget.or(policy.retry_budget),
        fallback,
    }
}
