//! Reads the file under `data/` from which a resource takes its user data or its content.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::cloud;
use super::resource::{DataFile, Form, Resource, unknown_shape};
use super::syntax::tidy;
use crate::support::digest::Digest;
use crate::support::error::Error;
use crate::support::files::{Encoding, Input, Limit};

/// Puts the file's text in place of the call that reads it. There is none where `data/` was not
/// kept. A file that is there and cannot be read is added to `skipped`.
pub(super) fn read(resource: &mut Resource, skipped: &mut Vec<Error>) {
    let (kind, attributes) = (&resource.kind, &mut resource.attributes);
    let key = attributes.store_folder().map_or("user_data", |_| "content");
    let on_aws = ["aws_s3_", "aws_launch_", "spotinst_"].map(|prefix| kind.starts_with(prefix));
    let has_data = on_aws.contains(&true) || cloud::of_type(kind).is_some();
    let is_bastion = || attributes.tag("k8s.io/role/bastion").is_some();
    let expression = attributes.text(key).filter(|_| has_data && !is_bastion());
    let Some((expression, (file, _))) = expression.zip(resource.bodies.first()) else {
        return;
    };
    let call = expression.split_once("file").unwrap_or_default().1;
    let rest = call.split_once("${path.module}/").unwrap_or_default().1;
    let name = rest[..rest.find(['"', '\\']).unwrap_or(0)].to_owned();
    let path = tidy(&file.folder).join(&name);
    let bytes = if path.is_file() {
        (Input::file(&path).read(Limit::SMALL)).inspect_err(|error| skipped.push(error.clone()))
    } else {
        let remedy = "kopsan needs the data folder that kops writes beside kubernetes.tf. \
            Restore it, or render it again with `kops update cluster --target=terraform`.";
        Err(Error::new(path.display(), "is missing", remedy))
    };
    // A node gets its user data and its configuration byte for byte, with any byte order mark.
    let is_for_nodes = (attributes.text("key")).is_none_or(|key| key.contains("/igconfig/"));
    let text = |bytes: &Vec<u8>| match Encoding::decode(bytes.clone(), &name) {
        Ok((text, _)) if !is_for_nodes => text,
        _ => String::from_utf8_lossy(bytes).into_owned(),
    };
    let text = bytes.as_ref().ok().map(text);
    let is_base64 = || (text.iter()).any(|text| BASE64_STANDARD.decode(text.trim()).is_ok());
    let (form, checksum) = match (form(expression, &name), bytes.map(Digest::of)) {
        (Some(form), _) if text.as_deref() == Some("") => (
            form,
            Err(unknown_shape(&path.display().to_string(), "it is empty")),
        ),
        (Some(Form::Plain), checksum) if is_base64() => (Form::Base64File, checksum),
        (Some(form), checksum) => (form, checksum),
        (None, _) => {
            let cause = format!("`{key}` of {} is not a file under data/", resource.address);
            (Form::Plain, Err(unknown_shape(&file.name, cause)))
        }
    };
    if !name.is_empty() {
        attributes.0.insert(key.to_owned(), text.into());
    }
    resource.data = Some(DataFile {
        name,
        path,
        form,
        checksum,
    });
}

/// `None` unless it is one of the calls that kops writes, however it is spread over lines.
fn form(expression: &str, name: &str) -> Option<Form> {
    let code = expression.lines().filter_map(|line| line.split('#').next());
    let call: String = code.flat_map(str::split_whitespace).collect();
    let argument = format!("\"${{path.module}}/{name}\"");
    match call.replace(",)", ")").replace(&argument, "").as_str() {
        _ if name.strip_prefix("data/")?.contains(['/', '$', '%']) => None,
        "${file()}" => Some(Form::Plain),
        "${filebase64()}" | "${base64encode(file())}" => Some(Form::Encoded),
        _ => None,
    }
}
