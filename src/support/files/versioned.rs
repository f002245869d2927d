//! A JSON file that users keep from one release to the next.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::read::{Input, Limit};
use super::replace::Staged;
use super::text::Encoding;
use crate::support::error::{Error, Result};

/// One kind of such file. Its `format` and `version` come first, and the content's fields follow.
pub(crate) struct Versioned {
    /// `plan` for the format `kopsan-plan`.
    pub(crate) kind: &'static str,
    pub(crate) version: u32,
    pub(crate) mode: u32,
    /// The way out of a file that is damaged.
    pub(crate) remedy: &'static str,
}

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    format: String,
    version: u32,
    #[serde(flatten)]
    content: T,
}

impl Versioned {
    pub(crate) fn read<T: DeserializeOwned>(&self, input: &Input) -> Result<T> {
        let Self {
            kind,
            version,
            remedy,
            ..
        } = self;
        let (text, _) = Encoding::decode(input.read(Limit::SMALL)?, input)?;
        // The parser's message would quote a value, and this may be any file at all.
        let damaged = || {
            Error::new(
                input,
                format!("this file is not a whole kopsan {kind}"),
                remedy,
            )
        };
        let found = serde_json::from_str::<Envelope<serde_json::Value>>(&text).ok();
        let found = found
            .filter(|found| found.format == self.format())
            .ok_or_else(damaged)?;
        if found.version != *version {
            let cause = format!(
                "this file has format version {}, and this kopsan reads {version}",
                found.version
            );
            return Err(Error::new(input, cause, "Use the kopsan that wrote it."));
        }
        serde_json::from_value(found.content).map_err(|_| damaged())
    }

    /// Refuses what [`Self::read`] would, so that whatever is stored opens again.
    pub(crate) fn write(&self, path: &Path, content: &impl Serialize) -> Result<()> {
        let failed = |error| Error::io(path, &error);
        let whole = Envelope {
            format: self.format(),
            version: self.version,
            content,
        };
        let bytes = serde_json::to_vec_pretty(&whole).map_err(|error| failed(error.into()))?;
        if bytes.len() as u64 > Limit::SMALL.bytes() {
            return Err(Limit::SMALL.would_be_exceeded_by(path.display()));
        }
        Staged::beside(path, &bytes, self.mode)
            .and_then(Staged::replace)
            .map_err(failed)
    }

    fn format(&self) -> String {
        format!("kopsan-{}", self.kind)
    }
}
