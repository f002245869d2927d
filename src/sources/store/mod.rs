//! The kops state store, in a folder or on S3.

mod backend;
mod issued;
mod keyset;
mod location;
mod view;

pub(crate) use backend::Store;
pub(crate) use issued::{Addition, Issued, Removal};
pub(crate) use keyset::ca_key;
pub(crate) use location::Location;
pub(crate) use view::{CaKeyset, Extras, View};
