//! AWS, through the real SDK: load balancers, their traffic, S3 objects and SSM commands.

mod autoscaling;
mod bucket;
mod cloudwatch;
mod environment;
mod failure;
mod health;
mod http_client;
mod load_balancers;
mod login;
mod profile;
mod request_log;
mod s3;
mod session;
mod ssm;
mod whole_reply;

pub(crate) use bucket::Bucket;
pub(crate) use environment::profile_in_effect;
pub(crate) use session::Aws;
pub(crate) use ssm::unmanaged_remedy;
