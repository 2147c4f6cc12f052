//! A call's span, which follows OpenTelemetry's conventions for a tool's execution.

use tracing::field::Empty;
use tracing::{Level, Span};

use super::{Labels, TARGET};
use crate::base::Name;
use crate::types::{Kind, ModelId};

/// A filter that lets this target through at `DEBUG` gives spans their conventional name. An
/// exporter takes the name only at a span's start, so it also stands before each line that is logged.
const NAMING: &str = "resilient_tools::otel";

#[inline]
pub(super) fn start(tool: &str, is_tool: bool) -> Span {
    tracing::info_span!(
        target: TARGET,
        "resilient",
        tool,
        gen_ai.operation.name = Empty,
        gen_ai.tool.name = Empty,
        "gen_ai.tool.type" = Empty,
        model = Empty,
        key = Empty,
        otel.name = (is_tool && tracing::span_enabled!(target: NAMING, Level::DEBUG))
            .then_some(tracing::field::display(format_args!("execute_tool {tool}"))),
        otel.status_code = Empty,
        gen_ai.request.model = Empty,
        "error.type" = Empty,
    )
}

/// Fills the other fields in. An exporter reads them when the span closes; set any earlier, they
/// would be repeated in front of each line that the body logs. A plan's step has no `tool`.
pub(super) fn finish(span: &Span, tool: Option<&Name>, labels: &Labels, failure: Option<Kind>) {
    // Several at once, since a subscriber takes its locks for each record. `None` records nothing.
    if let Some(tool) = tool {
        tracing::record_all!(
            span,
            gen_ai.operation.name = "execute_tool",
            gen_ai.tool.name = &**tool,
            "gen_ai.tool.type" = "function",
        );
    }
    let (model, key) = (labels.model(), labels.key());
    if model.is_some() || key.is_some() || failure.is_some() {
        tracing::record_all!(
            span,
            // As a signed number, since OpenTelemetry has no other and would make it a string.
            model = model.and_then(|model| i64::try_from(model.index()).ok()),
            gen_ai.request.model = model.and_then(ModelId::name),
            key = key.map(|key| &**key),
            "error.type" = failure.map(Kind::name),
            otel.status_code = failure.map(|_| "error"),
        );
    }
}
