//! How a request fails: as a fault for the policy, and in words for the model.

use resilient_tools::__private::classify::of_mcp_code;
use resilient_tools::{Fault, Kind, Stop};
use serde_json::Value;

use crate::session::Loss;
use crate::wire::{Answer, Json};

/// How many blocks of an error's content are read.
const MAX_BLOCKS: usize = 100;

pub(crate) enum Failure {
    /// The server's own.
    Answered(Answer, Fault),
    Lost(Loss),
    Stopped(Stop),
    /// An attempt was due, but its tool is no longer known to be safe to repeat.
    NowWrites,
}

impl From<Stop> for Failure {
    fn from(stop: Stop) -> Failure {
        Failure::Stopped(stop)
    }
}

impl From<Loss> for Failure {
    fn from(loss: Loss) -> Failure {
        Failure::Lost(loss)
    }
}

impl Failure {
    pub(crate) fn fault(&self) -> Fault {
        match self {
            Failure::Answered(_, fault) => *fault,
            Failure::Lost(Loss::Died(_) | Loss::Unsent(_)) => Kind::Network.into(),
            Failure::Lost(Loss::Unreadable(_)) => Kind::InvalidOutput.into(),
            Failure::Stopped(stop) => stop.clone().into(),
            Failure::NowWrites => Fault::new(Kind::ExecutionError).without_retry(),
        }
    }

    /// What to say of `name`, a tool or a method, where the server has said nothing.
    pub(crate) fn explain(&self, name: &str, is_write: bool) -> String {
        const UNKNOWN: &str =
            ", and whether it took effect is unknown. Check that before you call it again.";
        match self {
            Failure::Answered(answer, _) => answer.body().to_string(),
            Failure::Stopped(stop) => stop.to_string(),
            Failure::NowWrites => format!("`{name}` was cut short{UNKNOWN}"),
            Failure::Lost(Loss::Unsent(why)) => format!("`{name}` was not called because {why}"),
            Failure::Lost(Loss::Unreadable(why)) => {
                format!("`{name}` ran, but its answer {why}, so it cannot be passed on.")
            }
            Failure::Lost(Loss::Died(how)) => {
                let effect = if is_write { UNKNOWN } else { "." };
                let state = "The server's state was lost, such as open sessions or unsaved work.";
                let after = match how {
                    Some(how) if is_write => format!("{state} It had not answered yet: {how}"),
                    Some(how) => format!("It could not be started: {how}"),
                    None => format!("{state} It is being restarted."),
                };
                format!("`{name}` was cut short because its server stopped{effect} {after}")
            }
        }
    }
}

/// The fault that an answer reports, if any. Whatever its text shares with `arguments` decides
/// nothing, and one that nothing recognises is the tool's own.
pub(crate) fn fault_of(answer: &Answer, arguments: Json<'_>) -> Option<Fault> {
    let text = if answer.is_error {
        let [code, message] = answer.body().fields(["code", "message"]);
        if let Some(fault) = code.0.parse().ok().and_then(of_mcp_code) {
            return Some(fault);
        }
        message.string().unwrap_or_default().into_owned()
    } else {
        answer.body().get("isError").is_true().then_some(())?;
        let blocks = answer.body().get("content").items(MAX_BLOCKS);
        let texts = blocks.into_iter().filter_map(|block| block.get("text").string());
        texts.collect::<Vec<_>>().join("\n")
    };
    // Arguments that cannot be decoded cannot be discounted, so the text is not trusted at all.
    let arguments = serde_json::from_str::<Value>(arguments.0).ok();
    let fault = arguments.map(|arguments| Fault::from_untrusted(&text, &arguments));
    Some(fault.filter(|fault| fault.kind() != Kind::Unknown).unwrap_or(Kind::ExecutionError.into()))
}
