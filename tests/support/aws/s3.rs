//! The stand-in's one S3 bucket.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::{BUCKET, State, signature};
use crate::support::http::{Request, Response};

pub fn s3_error(status: u16, code: &str) -> Response {
    Response::new(
        status,
        format!("<Error><Code>{code}</Code><Message>no</Message></Error>"),
    )
}

pub fn etag(bytes: &[u8]) -> String {
    let mut hasher = DefaultHasher::new();
    bytes.hash(&mut hasher);
    format!("\"{:x}\"", hasher.finish())
}

impl State {
    pub(super) fn s3(&mut self, action: &str, request: &Request) -> Response {
        let (bucket, key) = request.path[1..]
            .split_once('/')
            .unwrap_or((&request.path[1..], ""));
        let region = if self.bucket_region.is_empty() {
            "us-east-1"
        } else {
            &self.bucket_region
        };
        let etag = self.objects.get(key).map(|bytes| etag(bytes));
        match action {
            _ if bucket != BUCKET => s3_error(404, "NoSuchBucket"),
            "GetBucketLocation" => Response::new(
                200,
                format!(
                    "<LocationConstraint>{}</LocationConstraint>",
                    self.bucket_region
                ),
            ),
            _ if signature(request).1 != region => {
                Response::new(301, "").with("x-amz-bucket-region", region)
            }
            "HeadBucket" => Response::new(200, "").with("x-amz-bucket-region", region),
            "GetBucketEncryption" if self.has_default_encryption => Response::new(
                200,
                "<ServerSideEncryptionConfiguration><Rule><ApplyServerSideEncryptionByDefault><SSEAlgorithm>aws:kms</SSEAlgorithm>\
                 </ApplyServerSideEncryptionByDefault></Rule></ServerSideEncryptionConfiguration>",
            ),
            "GetBucketEncryption" => {
                s3_error(404, "ServerSideEncryptionConfigurationNotFoundError")
            }
            "ListObjects" => self.list(request),
            "GetObject" => match etag {
                Some(etag) => Response::new(200, self.objects[key].clone()).with("ETag", &etag),
                None => s3_error(404, "NoSuchKey"),
            },
            "PutObject" => {
                let is_taken = request.headers.contains_key("if-none-match") && etag.is_some();
                if is_taken
                    || request
                        .headers
                        .get("if-match")
                        .is_some_and(|wanted| Some(wanted) != etag.as_ref())
                {
                    return s3_error(412, "PreconditionFailed");
                }
                self.objects.insert(key.to_owned(), request.body.clone());
                Response::new(200, "")
            }
            "DeleteObject" => {
                self.objects.remove(key);
                Response::new(204, "")
            }
            _ => s3_error(400, "InvalidRequest"),
        }
    }

    fn list(&self, request: &Request) -> Response {
        let prefix = request.form.get("prefix").cloned().unwrap_or_default();
        let is_delimited = request.form.contains_key("delimiter");
        let entry = |key: &String| match key[prefix.len()..].split_once('/') {
            Some((folder, _)) if is_delimited => {
                format!("<CommonPrefixes><Prefix>{prefix}{folder}/</Prefix></CommonPrefixes>")
            }
            _ => format!("<Contents><Key>{key}</Key></Contents>"),
        };
        let mut entries: Vec<_> = self
            .objects
            .range(prefix.clone()..)
            .map(|(key, _)| key)
            .take_while(|key| key.starts_with(&prefix))
            .map(entry)
            .collect();
        entries.dedup();
        let start = request
            .form
            .get("continuation-token")
            .map_or(0, |token| token.parse().unwrap());
        let end = entries.len().min(start + self.page_size);
        let token = if end < entries.len() {
            format!("<NextContinuationToken>{end}</NextContinuationToken>")
        } else {
            String::new()
        };
        Response::new(
            200,
            format!(
                "<ListBucketResult>{}{token}</ListBucketResult>",
                entries[start..end].concat()
            ),
        )
    }
}
