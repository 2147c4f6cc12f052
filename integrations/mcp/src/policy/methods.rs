//! The requests that are not calls of tools. Each method has a `Tool` too, named `mcp:METHOD`.

pub(super) const PREFIX: &str = "mcp:";

/// Those that do no more when they are sent twice.
const REPEATABLE: [&str; 15] = [
    "completion/complete",
    "initialize",
    "logging/setLevel",
    "ping",
    "prompts/get",
    "prompts/list",
    "resources/list",
    "resources/read",
    "resources/subscribe",
    "resources/templates/list",
    "resources/unsubscribe",
    "server/discover",
    "tasks/get",
    "tasks/list",
    "tools/list",
];

/// Stands for every other method.
const OTHER: &str = "request";

pub(super) fn is_repeatable(method: &str) -> bool {
    REPEATABLE.contains(&method)
}

pub(super) fn tool_name(method: &str) -> String {
    format!("{PREFIX}{}", if is_repeatable(method) { method } else { OTHER })
}

pub(super) fn tool_names() -> impl Iterator<Item = String> {
    REPEATABLE.into_iter().chain([OTHER]).map(tool_name)
}
