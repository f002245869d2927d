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
    for Resource {
        attributes,
        address,
        ..
    } in resources.iter().copied()
    {
        if let Some((folder, file)) = attributes.text("key").and_then(StoreFile::of_key) {
            base = attributes
                .text("bucket")
                .map(|bucket| format!("s3://{bucket}/{folder}"));
            if let Some(content) = attributes
                .text("content")
                .filter(|text| !text.starts_with("${"))
            {
                render
                    .add(file, content, Some(address))
                    .map_err(|cause| format!("the content of {address}: {cause}"))?;
            }
        } else if let Some(script) = user_data(attributes) {
            render.add_user_data(&script);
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
