//! Plumbing that knows nothing of kops.

pub(crate) mod digest;
pub(crate) mod error;
pub(crate) mod files;
pub(crate) mod interrupt;
pub(crate) mod memo;
pub(crate) mod words;
pub(crate) mod yaml;
