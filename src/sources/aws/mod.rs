//! AWS, through the real SDK: load balancers, S3 objects and SSM commands.

mod bucket;
mod failure;
mod health;
mod load_balancers;
mod login;
mod profile;
mod reply_limit;
mod request_log;
mod s3;
mod session;
mod ssm;

pub(crate) use bucket::Bucket;
pub(crate) use session::Aws;
pub(crate) use ssm::unmanaged_remedy;
