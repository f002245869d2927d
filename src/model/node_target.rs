//! How the user names an API node.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::support::words::has_password;

/// An ssh destination, an instance id or a node's name, which can be neither an option nor shell syntax.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct NodeTarget(String);

impl NodeTarget {
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for NodeTarget {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let bare = text.strip_prefix("ssh://").unwrap_or(text);
        let is_plain = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric() || "_[:".contains(c))
                && part
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "._-:[]".contains(c))
        };
        if bare.len() > 300 || has_password(bare) || !bare.splitn(2, '@').all(is_plain) {
            let forms = "[USER@]HOST, ssh://[USER@]HOST:PORT, an instance id or a node's name";
            return Err(format!("it is not {forms}"));
        }
        // ssh takes a port only in a URL, and brackets only there.
        let host = bare.rsplit('@').next().unwrap_or(bare);
        let needs_url = host.matches(':').count() == 1 || host.starts_with('[');
        Ok(Self(if needs_url {
            format!("ssh://{bare}")
        } else {
            bare.to_owned()
        }))
    }
}

impl TryFrom<String> for NodeTarget {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for NodeTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
