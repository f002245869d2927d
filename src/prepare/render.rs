//! The files under `data/`, sorted by instance group.

use std::collections::BTreeMap;

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::configuration::{Address, Block, Configuration};
use super::folder::{Folder, RENDER_AGAIN};
use super::keys;
use crate::kops::user_data::Boot;
use crate::kops::{Spec, boot_text};
use crate::support::error::{Error, Result};
use crate::support::files::Encoding;

const LINE_ENDS: &str = "If git converts line ends, add `data/** -text` to a .gitattributes in this folder. \
    Then render it again with `kops update cluster --target=terraform`.";

/// By name.
pub(super) type Groups = BTreeMap<String, Group>;

/// An instance group other than a bastion, which kops gives no address.
#[derive(Debug)]
pub(super) struct Group {
    pub(super) role: Role,
    /// `None` where only its node configuration is here.
    pub(super) user_data: Option<UserData>,
    pub(super) config: Option<NodeConfig>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Role {
    ControlPlane,
    #[serde(rename = "apiserver")]
    ApiServer,
    /// Any role that runs no API server.
    Node,
}

#[derive(Debug)]
pub(super) struct UserData {
    pub(super) resource: Address,
    pub(super) launcher: Launcher,
    pub(super) file: String,
    pub(super) form: Form,
    /// Bytes that are not UTF-8 are U+FFFD here, which keeps the group from being covered.
    pub(super) script: String,
    pub(super) boot: Boot,
}

/// What starts a group's machines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Launcher {
    Template,
    Configuration,
    Karpenter,
    Spotinst,
}

/// How the file's bytes become the attribute's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    /// The file is plain, and the value is its base64.
    Encoded,
    Plain,
    /// Both are base64, as in kops's JSON output.
    Base64File,
}

/// `nodeupconfig.yaml`.
#[derive(Debug)]
pub(super) struct NodeConfig {
    pub(super) resource: Address,
    pub(super) file: String,
    pub(super) text: String,
}

impl UserData {
    pub(super) fn boot_text(&self) -> &str {
        match &self.boot {
            Boot::Plain(body) => &self.script[body.clone()],
            Boot::Compressed(text) => text,
        }
    }

    pub(super) fn hash(&self) -> Option<&str> {
        keys::scalar(self.boot_text(), "NodeupConfigHash")
    }
}

impl Role {
    /// From `InstanceGroupRole` or a folder under `igconfig/`. `None` for a bastion.
    fn parse(text: &str) -> Option<Self> {
        match text.to_ascii_lowercase().as_str() {
            "master" | "controlplane" | "control-plane" => Some(Self::ControlPlane),
            "apiserver" => Some(Self::ApiServer),
            "bastion" => None,
            _ => Some(Self::Node),
        }
    }
}

/// The state store's files that Terraform uploads, each with its key.
pub(super) fn store_objects(
    configuration: &Configuration,
) -> impl Iterator<Item = (&str, Block<'_>)> {
    configuration
        .blocks()
        .filter(|block| ["aws_s3_object", "aws_s3_bucket_object"].contains(&block.kind))
        .filter_map(|block| Some((block.text("key")?, block)))
}

/// The text of the store's file of this name, with its path under `data/`.
pub(super) fn store_file(
    folder: &mut Folder<'_>,
    configuration: &Configuration,
    name: &str,
) -> Result<Option<(String, String)>> {
    let mut objects = store_objects(configuration);
    let object = objects.find(|(key, _)| key.rsplit('/').next() == Some(name));
    object.map(|(_, block)| content(folder, block)).transpose()
}

/// The path and text of an object's content.
pub(super) fn content(folder: &mut Folder<'_>, block: Block<'_>) -> Result<(String, String)> {
    let (file, _) = data_file(folder, block, "content")?;
    let (text, _) = Encoding::decode(folder.data(&file)?, folder.file(&file).display())?;
    Ok((file, text))
}

/// The completed cluster spec, which is here from kops 1.22 unless managed files are off.
pub(super) fn spec(folder: &mut Folder<'_>, configuration: &Configuration) -> Result<Option<Spec>> {
    let Some((file, text)) = store_file(folder, configuration, "cluster-completed.spec")? else {
        return Ok(None);
    };
    match Spec::parse(&text) {
        Ok(spec) => Ok(Some(spec)),
        Err(cause) => Err(Error::new(
            folder.file(&file).display(),
            cause,
            RENDER_AGAIN,
        )),
    }
}

/// Every user data that holds a boot configuration.
pub(super) fn user_data(
    folder: &mut Folder<'_>,
    configuration: &Configuration,
) -> Result<Vec<UserData>> {
    let mut all = Vec::new();
    for block in configuration.blocks() {
        let is_script = |key: &str| key.ends_with("/nodeupscript.sh");
        let (launcher, attribute) = match block.kind {
            "aws_launch_template" => (Launcher::Template, "user_data"),
            "aws_launch_configuration" => (Launcher::Configuration, "user_data"),
            kind if kind.starts_with("spotinst_") => (Launcher::Spotinst, "user_data"),
            "aws_s3_object" if block.text("key").is_some_and(is_script) => {
                (Launcher::Karpenter, "content")
            }
            _ => continue,
        };
        let is_bastion = block.tag("k8s.io/role/bastion").is_some();
        if is_bastion || block.text(attribute).is_none_or(str::is_empty) {
            continue;
        }
        let (file, mut form) = data_file(folder, block, attribute)?;
        let mut bytes = folder.data(&file)?;
        if form == Form::Plain
            && let Ok(decoded) = BASE64_STANDARD.decode(bytes.trim_ascii())
        {
            (bytes, form) = (decoded, Form::Base64File);
        }
        let script = String::from_utf8_lossy(&bytes).into_owned();
        let Some(boot) = Boot::find(&script) else {
            // Older kops leaves a bastion's launch configuration untagged.
            if script.starts_with("Content-Type: multipart/") && !script.contains("\"nodeup.sh\"") {
                continue;
            }
            return Err(folder.unknown_shape(&file, "it writes no kube_env.yaml"));
        };
        let is_converted = script.contains("#!/bin/bash\r\n") && !script.contains("#!/bin/bash\n");
        if is_converted || boot_text(&script).is_some_and(|text| text.contains('\r')) {
            let cause = "has Windows line ends, with which a node cannot run it";
            return Err(Error::new(folder.file(&file).display(), cause, LINE_ENDS));
        }
        all.push(UserData {
            resource: block.address(folder)?,
            launcher,
            file,
            form,
            script,
            boot,
        });
    }
    Ok(all)
}

/// Pairs each user data with its node configuration, and checks that one against its hash.
pub(super) fn groups(
    folder: &mut Folder<'_>,
    configuration: &Configuration,
    user_data: Vec<UserData>,
) -> Result<Groups> {
    let mut groups = Groups::new();
    for user_data in user_data {
        let field = |key| {
            keys::scalar(user_data.boot_text(), key).ok_or_else(|| {
                folder.unknown_shape(&user_data.file, format!("kube_env.yaml has no {key}"))
            })
        };
        let name = field("InstanceGroupName")?.to_owned();
        let Some(role) = Role::parse(field("InstanceGroupRole")?) else {
            continue;
        };
        if let Some(other) = groups.get(&name).and_then(|group| group.user_data.as_ref()) {
            // An Ocean and its default launch specification share one group.
            if (other.launcher, user_data.launcher) == (Launcher::Spotinst, Launcher::Spotinst) {
                continue;
            }
            let cause = format!("{} is for instance group {name} too", other.file);
            return Err(folder.unknown_shape(&user_data.file, cause));
        }
        let group = Group {
            role,
            user_data: Some(user_data),
            config: None,
        };
        groups.insert(name, group);
    }
    for (key, block) in store_objects(configuration) {
        let parts: Vec<_> = key.rsplitn(5, '/').collect();
        let ["nodeupconfig.yaml", name, role, "igconfig", ..] = parts[..] else {
            continue;
        };
        let Some(role) = Role::parse(role) else {
            continue;
        };
        let (file, _) = data_file(folder, block, "content")?;
        let bytes = folder.data(&file)?;
        let group = groups.entry(name.to_owned()).or_insert(Group {
            role,
            user_data: None,
            config: None,
        });
        if let Some(user_data) = &group.user_data {
            check_hash(folder, &file, &bytes, user_data)?;
        }
        let Ok(text) = String::from_utf8(bytes) else {
            return Err(folder.unknown_shape(&file, "it is not UTF-8"));
        };
        group.config = Some(NodeConfig {
            resource: block.address(folder)?,
            file,
            text,
        });
    }
    Ok(groups)
}

fn check_hash(folder: &Folder<'_>, file: &str, bytes: &[u8], user_data: &UserData) -> Result<()> {
    let hash = BASE64_STANDARD.encode(digest(&SHA256, bytes));
    if user_data.hash() == Some(&hash) {
        return Ok(());
    }
    Err(Error::new(
        folder.file(file).display(),
        format!(
            "does not match the NodeupConfigHash in {}, so no node would boot from it",
            user_data.file
        ),
        if bytes.contains(&b'\r') {
            LINE_ENDS
        } else {
            RENDER_AGAIN
        },
    ))
}

/// The path in `file("${path.module}/data/...")`, and whether the call gives base64.
fn data_file(folder: &Folder<'_>, block: Block<'_>, attribute: &str) -> Result<(String, Form)> {
    let expression = block.text(attribute).unwrap_or_default();
    let calls = [
        ("${file(", ")}", Form::Plain),
        ("${filebase64(", ")}", Form::Encoded),
        ("${base64encode(file(", "))}", Form::Encoded),
    ];
    let found = calls.into_iter().find_map(|(open, close, form)| {
        let argument = expression.strip_prefix(open)?.strip_suffix(close)?;
        let name = argument
            .strip_prefix("\"${path.module}/data/")?
            .strip_suffix('"')?;
        let is_plain = !name.contains(['/', '\\', '"', '$', '%']);
        is_plain.then(|| (format!("data/{name}"), form))
    });
    found.ok_or_else(|| {
        let Block { kind, label, .. } = block;
        let cause = format!("`{attribute}` of {kind}.{label} is not a file under data/");
        folder.unknown_shape(block.file, cause)
    })
}
