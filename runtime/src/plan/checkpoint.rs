//! Progress as bytes: records, each a line of JSON with the format and a checksum, then a line of
//! JSON for its body.
//!
//! A snapshot is one record, with the whole progress. A journal begins with such a record, and has
//! an [`ProgressUpdate`] for each later save. A record's checksum covers those before it too.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use siphasher::sip::SipHasher13;

use super::PlanError;
use super::progress::{Progress, ProgressUpdate};

/// The versions of snapshots count from 1, and those of journals from 101. So a release that knows
/// only snapshots refuses a journal as too new, and does not resume from its outdated first record.
pub(super) const SNAPSHOT: u32 = 1;
pub(super) const JOURNAL: u32 = 101;

/// All that a later format must keep is `format`.
#[derive(Serialize, Deserialize)]
struct CheckpointHeader {
    format: u32,
    #[serde(default)]
    checksum: Value,
}

/// The checksum of all the records so far.
#[derive(Clone, Copy, Default)]
pub(super) struct Checksum(u64);

impl Checksum {
    /// Takes a body in, and gives the checksum as its header has it.
    fn add(&mut self, body: &[u8]) -> Value {
        self.0 = SipHasher13::new_with_keys(self.0, 0).hash(body);
        format!("{:016x}", self.0).into()
    }
}

fn record(format: u32, body: &impl Serialize, sum: &mut Checksum) -> serde_json::Result<Vec<u8>> {
    let body = serde_json::to_vec(body)?;
    let header = serde_json::to_vec(&CheckpointHeader { format, checksum: sum.add(&body) })?;
    Ok([header, body].join(&b'\n'))
}

/// A snapshot, or the beginning of a journal.
pub(super) fn write(format: u32, progress: &Progress) -> serde_json::Result<(Vec<u8>, Checksum)> {
    let mut sum = Checksum::default();
    Ok((record(format, progress, &mut sum)?, sum))
}

/// What to add to a journal whose checksum is `sum`.
pub(super) fn write_update(
    update: &ProgressUpdate,
    sum: &mut Checksum,
) -> serde_json::Result<Vec<u8>> {
    Ok([b"\n", &*record(JOURNAL, update, sum)?].concat())
}

pub(super) fn read(bytes: &[u8]) -> Result<Progress, PlanError> {
    let mut lines = bytes.split(|byte| *byte == b'\n');
    let mut sum = Checksum::default();
    let first = read_header(lines.next().unwrap_or_default())?;
    let format = first.format;
    if format > SNAPSHOT && format != JOURNAL {
        return Err(PlanError::NewerFormat(format));
    }
    let mut progress: Progress = read_body(first, format.max(SNAPSHOT), lines.next(), &mut sum)?;
    while let Some(line) = lines.next() {
        if format != JOURNAL {
            return Err(damaged("it goes on past its end"));
        }
        let update = read_body(read_header(line)?, JOURNAL, lines.next(), &mut sum)?;
        progress.apply(update).ok_or_else(|| damaged("an update does not fit the plan"))?;
    }
    if !progress.is_known() {
        return Err(damaged("it has a state that its format does not"));
    }
    Ok(progress)
}

fn read_header(line: &[u8]) -> Result<CheckpointHeader, PlanError> {
    serde_json::from_slice(line).map_err(|_| damaged("it has no header"))
}

fn read_body<T: DeserializeOwned>(
    header: CheckpointHeader,
    format: u32,
    body: Option<&[u8]>,
    sum: &mut Checksum,
) -> Result<T, PlanError> {
    let body = body.unwrap_or_default();
    if header.format != format || header.checksum != sum.add(body) {
        return Err(damaged("it does not match its checksum"));
    }
    serde_json::from_slice(body).map_err(|error| damaged(&error.to_string()))
}

fn damaged(how: &str) -> PlanError {
    PlanError::Damaged(how.to_owned())
}
