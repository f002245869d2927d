//! Local files: bounded reads, text encodings, whole-file replacement and versioned JSON.

#[cfg(any(target_os = "linux", target_os = "macos"))]
mod attributes;
mod pipes;
mod read;
mod replace;
mod text;
mod versioned;

pub(crate) use read::{Input, Limit};
pub(crate) use replace::{Existing, Staged, folder_of, prefix, sweep, sync_folder};
pub(crate) use text::Encoding;
pub(crate) use versioned::Versioned;
