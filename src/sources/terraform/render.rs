//! Reads what kops rendered out of the resources that hold it.

use super::membership::user_data;
use super::resource::Resource;
use crate::kops::{Render, StoreFile};

pub(super) fn render(
    resources: &[&Resource],
    store: &mut Option<String>,
) -> Result<Render, String> {
    let mut render = Render::default();
    let mut base = None;
    for resource in resources {
        let (attributes, address) = (&resource.attributes, &resource.address);
        let key = attributes.text("key").unwrap_or_default();
        if let Some((folder, file)) = StoreFile::of_key(key) {
            let bucket = attributes.text("bucket");
            base = bucket.map(|bucket| format!("s3://{bucket}/{folder}"));
            let content = attributes.text("content");
            if let Some(content) = content.filter(|text| !text.starts_with("${")) {
                let added = render.add(file, content, Some(address));
                added.map_err(|cause| format!("the content of {address}: {cause}"))?;
            }
        } else if let Some(script) = user_data(attributes) {
            render.add_user_data(&script, address, false);
            let machine = attributes.text("instance_type").map(str::to_owned);
            render
                .machine_types
                .extend(machine.map(|machine| (address.clone(), machine)));
        } else if key.ends_with("/manifests/channels/kops-channels.yaml") {
            render.oldest_minor = 36;
        }
    }
    let base = base
        .or(render.config_base.clone())
        .filter(|base| !base.contains("${"));
    let parent =
        base.and_then(|base| Some(base.trim_end_matches('/').rsplit_once('/')?.0.to_owned()));
    *store = store.take().or(parent);
    Ok(render)
}
