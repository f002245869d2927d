//! Local files: bounded reads, text encodings and whole-file replacement.

mod read;
mod replace;
mod text;

pub(crate) use read::{Input, Limit};
pub(crate) use replace::{Staged, folder_of, prefix, sweep, sync_folder};
pub(crate) use text::Encoding;
