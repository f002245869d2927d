//! The kops state store, in a folder or on S3.

mod backend;
mod configured;
mod issued;
mod keyset;
mod view;

pub(crate) use backend::Store;
pub(crate) use configured::configured;
pub(crate) use issued::{Addition, Issued, Removal};
pub(crate) use keyset::ca_key;
pub(crate) use view::{CaKeyset, Extras, StoreContents};
