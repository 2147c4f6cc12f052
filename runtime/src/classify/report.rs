//! What a body or a message says about an error, gathered from the places where providers put it.
//!
//! Only known fields are read. The rest of a body can echo the request or hold the model's answer.

use std::fmt;
use std::time::Duration;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::words::same_name;
use super::{hint, rules};

/// How much of a body or a message is read.
pub(super) const MAX_BODY: usize = 64 * 1024;
/// How much of one message is searched for phrases, and of all of them together.
const MAX_MESSAGE: usize = 4 * 1024;
const MAX_MESSAGES: usize = 16 * 1024;
/// How many codes, statuses, quotas or headers are kept.
const MAX_ITEMS: usize = 32;
/// How many times an error may be quoted in another's message.
const MAX_QUOTING: u8 = 4;

#[derive(Default)]
pub(super) struct Report {
    /// The body calls itself an error, which matters when the status does not.
    pub is_error: bool,
    /// The error ended a stream, so the request itself had been accepted.
    pub mid_stream: bool,
    pub codes: Vec<String>,
    pub messages: Vec<String>,
    /// Statuses in fields of their own, such as `"code": 429`.
    pub statuses: Vec<u16>,
    /// Google's names for the quotas that were exceeded.
    pub quotas: Vec<String>,
    pub retry_after: Option<Duration>,
    /// Headers that a gateway copied from its upstream.
    pub headers: Vec<(String, String)>,
}

impl Report {
    pub(super) fn of_body(body: &[u8]) -> Report {
        let mut report = Report::default();
        let head = String::from_utf8_lossy(&body[..body.len().min(MAX_BODY)]);
        let head = head.trim_start_matches('\u{feff}').trim_start();
        if is_stream(head) {
            report.read_stream(head);
            if body.len() > MAX_BODY {
                // A stream's error is its last event.
                report.read_stream(&String::from_utf8_lossy(&body[body.len() - MAX_BODY..]));
            }
        } else if head.starts_with('<') {
            // A page's words are not the error's, but XML APIs give a code.
            let code = head.split_once("<Code>").and_then(|(_, rest)| rest.split_once("</Code>"));
            report.codes.extend(code.map(|(code, _)| code.to_owned()));
        } else if !is_json(head) || report.read_json(head, 0).is_none() {
            report.read_message(head, 0);
            // JSON that is merely quoted in a text does not make that text an error.
            report.is_error = false;
        }
        report
    }

    /// Reads server-sent events, or JSON Lines. Events that are not errors are passed over.
    fn read_stream(&mut self, stream: &str) {
        let mut announced = false;
        for line in stream.lines() {
            if let Some(name) = line.strip_prefix("event:") {
                announced = name.trim() == "error";
            } else if line.is_empty() {
                announced = false;
            } else {
                // llama.cpp has sent its errors in a field named `error`.
                let error = line.strip_prefix("error:");
                let data = error.or(line.strip_prefix("data:")).unwrap_or(line).trim();
                let announced = announced || error.is_some();
                if announced || (data.starts_with('{') && Report::is_error_event(data)) {
                    (self.is_error, self.mid_stream) = (true, true);
                    self.read_message(data, 0);
                }
            }
        }
    }

    fn is_error_event(data: &str) -> bool {
        let mut event = Report::default();
        event.read_json(data, 0);
        event.is_error
    }

    /// Takes in a message, and any JSON error quoted in it.
    pub(super) fn read_message(&mut self, message: &str, quoting: u8) {
        let quoted = message.match_indices('{').take(4).filter(|_| quoting < MAX_QUOTING);
        let mut starts = quoted.map(|(at, _)| at).filter(|&at| is_json(&message[at..]));
        match starts.find_map(|at| Some((at, at + self.read_json(&message[at..], quoting + 1)?))) {
            Some((start, end)) => {
                self.keep_message(&message[..start]);
                self.keep_message(message.get(end..).unwrap_or_default());
            }
            None => self.keep_message(message),
        }
    }

    fn keep_message(&mut self, message: &str) {
        let message = message.trim();
        let kept: usize = self.messages.iter().map(String::len).sum();
        if message.contains(char::is_alphanumeric) && kept < MAX_MESSAGES {
            self.messages.push(message[..message.floor_char_boundary(MAX_MESSAGE)].to_owned());
        }
    }

    /// Reads the JSON value that `text` starts with, and gives its length. A value that is cut
    /// short counts as far as it goes.
    fn read_json(&mut self, text: &str, quoting: u8) -> Option<usize> {
        // The quote closes a message that the cut fell in.
        let closed = format!("{text}\"");
        let mut json = serde_json::Deserializer::from_str(&closed);
        let before = self.messages.len();
        let field = Field { report: self, role: Role::Envelope, quoting };
        match field.deserialize(&mut json) {
            Ok(()) => Some(json.into_iter::<IgnoredAny>().byte_offset()),
            Err(error) if error.is_eof() || self.messages.len() > before => Some(text.len()),
            Err(_) => (text.len() >= MAX_BODY / 2).then_some(text.len()),
        }
    }
}

fn is_json(text: &str) -> bool {
    let inside = text.trim_start_matches(['[', ' ', '\t', '\r', '\n']).strip_prefix('{');
    inside.is_some_and(|inside| inside.trim_start().starts_with(['"', '}']))
}

fn is_stream(head: &str) -> bool {
    let is_object = |line: &str| line.starts_with('{') && line.trim_end().ends_with('}');
    let is_event = |line: &str| {
        line.starts_with("data:") || line.starts_with("event:") || line.starts_with("error: {")
    };
    let is_preamble =
        |line: &&str| line.is_empty() || [":", "id:", "retry:"].iter().any(|p| line.starts_with(p));
    let mut lines = head.lines().skip_while(is_preamble);
    let (first, second) = (lines.next().unwrap_or_default(), lines.next().unwrap_or_default());
    is_event(first) || (is_object(first) && second.starts_with('{'))
}

/// What a JSON field is to us.
#[derive(Clone, Copy, PartialEq)]
enum Role<'a> {
    /// Holds other fields that matter.
    Envelope,
    /// An envelope, a message or a code, whose presence makes the body an error.
    Error,
    Message,
    Code,
    /// Why the model's answer ended.
    Ending,
    Quota,
    Wait,
    Headers,
    Header(&'a str),
}

#[rustfmt::skip]
const FIELDS: &[(Role, &[&str])] = &[
    (Role::Error, &["error"]),
    (Role::Envelope, &[
        "inner_error", "details", "metadata", "violations", "extensions", "response",
        "choices", "candidates", "prompt_feedback", "incomplete_details", "delta", "base_resp",
    ]),
    (Role::Message, &[
        "message", "msg", "detail", "title", "raw", "error_message", "error_description",
        "original_message", "status_msg", "errors",
    ]),
    (Role::Code, &[
        "code", "type", "status", "reason", "object", "error_code", "error_type", "status_code",
    ]),
    (Role::Ending, &["finish_reason", "stop_reason", "block_reason"]),
    (Role::Quota, &["quota_id", "quota_limit"]),
    (Role::Wait, &[
        "retry_delay", "retry_after", "retry_after_seconds", "quota_reset_delay",
        "resets_in_seconds", "reset_seconds",
    ]),
    (Role::Headers, &["headers"]),
];

/// Feeds a JSON value into the report as it is parsed, so that nothing before a cut is lost.
struct Field<'a> {
    report: &'a mut Report,
    role: Role<'a>,
    quoting: u8,
}

impl Field<'_> {
    fn take(self, value: &str) {
        fn keep<T>(items: &mut Vec<T>, item: T) {
            if items.len() < MAX_ITEMS {
                items.push(item);
            }
        }
        let report = self.report;
        match self.role {
            Role::Message => {
                // Only the error's own fields say that it is one, not what a message quotes.
                let is_error = report.is_error;
                report.read_message(value, self.quoting);
                report.is_error = is_error;
            }
            Role::Error if value.is_empty() => {}
            Role::Error => {
                report.is_error = true;
                keep(&mut report.codes, value.to_owned());
                report.read_message(value, self.quoting);
            }
            Role::Code => match value.parse() {
                Ok(status @ 400..=599) => keep(&mut report.statuses, status),
                _ => {
                    report.is_error |= value == "error";
                    // AWS writes `namespace#Code`.
                    keep(&mut report.codes, value.rsplit('#').next().unwrap_or(value).to_owned());
                }
            },
            Role::Ending => {
                if rules::FILTERED_ENDINGS.iter().any(|ending| same_name(ending, value)) {
                    report.is_error = true;
                    keep(&mut report.codes, "content_filter".to_owned());
                }
            }
            Role::Quota => keep(&mut report.quotas, value.to_owned()),
            Role::Wait => report.retry_after = report.retry_after.max(hint::span(value)),
            Role::Header(name) => {
                keep(&mut report.headers, (name.to_ascii_lowercase(), value.to_owned()));
            }
            // A string in an envelope's place, such as Ollama's `response`, is the model's answer.
            Role::Envelope | Role::Headers => {}
        }
    }

    fn take_number<E>(self, number: impl fmt::Display) -> Result<(), E> {
        if matches!(self.role, Role::Code | Role::Wait | Role::Header(_)) {
            self.take(&number.to_string());
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Field<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Field<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON value")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            self.report.is_error |= self.role == Role::Error;
            let known = FIELDS.iter().find(|(_, keys)| keys.iter().any(|k| same_name(k, &key)));
            let role = match (self.role, known) {
                (Role::Headers, _) => Role::Header(&key),
                (_, Some((role, _))) => *role,
                // An event of a Bedrock stream is named for its exception.
                (_, None) if key.ends_with("Exception") => {
                    Field { report: self.report, role: Role::Code, quoting: 0 }.take(&key);
                    Role::Error
                }
                (_, None) => {
                    map.next_value::<IgnoredAny>()?;
                    continue;
                }
            };
            map.next_value_seed(Field { report: self.report, role, quoting: self.quoting })?;
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let Field { report, role, quoting } = self;
        while items.next_element_seed(Field { report, role, quoting })?.is_some() {}
        Ok(())
    }

    fn visit_str<E>(self, value: &str) -> Result<(), E> {
        self.take(value);
        Ok(())
    }

    fn visit_u64<E>(self, number: u64) -> Result<(), E> {
        self.take_number(number)
    }

    fn visit_i64<E>(self, number: i64) -> Result<(), E> {
        self.take_number(number)
    }

    fn visit_f64<E>(self, number: f64) -> Result<(), E> {
        self.take_number(number)
    }

    fn visit_bool<E>(self, value: bool) -> Result<(), E> {
        self.report.is_error |= value && self.role == Role::Error;
        Ok(())
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }
}
