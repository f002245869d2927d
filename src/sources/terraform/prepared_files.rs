//! The two files of `prepare` on disk, and how kopsan recognises them as its own.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::syntax::{PREPARED_NAMES, tidy};
use super::{git_ignore, hcl, layout};
use crate::kops::has_secret_url;
use crate::model::prepared_files::{FORMAT, MARK, PreparedFile};
use crate::model::{ClassicStage, PreparedFiles};
use crate::support::digest::Digest;
use crate::support::error::{Error, Result};
use crate::support::files::{Encoding, Input, Limit};

/// How the line begins that has two digests: of what the files were made from, and of their text.
const DIGEST_MARK: &str = "# Digest: ";

impl PreparedFiles {
    /// Fails if a file of either name is not kopsan's.
    pub(crate) fn read(folder: &Path) -> Result<Self> {
        let paths = PREPARED_NAMES.map(|name| tidy(folder).join(name));
        let hidden = paths.iter().find_map(|path| {
            let hiding = Some(path.with_extension("tofu")).filter(|hiding| hiding.exists())?;
            let cause = format!("would hide {} from OpenTofu", path.display());
            Some(Error::new(hiding.display(), cause, "Rename it."))
        });
        let [main, overrides] = PREPARED_NAMES.map(|name| git_ignore::line_for(folder, name));
        let [first, second] = paths.map(read_file);
        Ok(Self {
            folder: folder.to_owned(),
            files: [first?, second?],
            lost: layout::why_lost(folder),
            ignored_by: overrides.filter(|_| main.is_none()),
            hidden,
        })
    }

    /// Whether both files are as [`sealed`] left them for these `inputs`.
    pub(super) fn are_sealed_with(&self, inputs: &Digest) -> bool {
        self.texts(|format| format == FORMAT).is_some_and(|texts| {
            let seal = seal(inputs, texts);
            texts
                .iter()
                .all(|text| lines(text).any(|line| line == seal))
        })
    }

    /// The override file of formats 1 and 2, which have no digest. `None` if either file is damaged,
    /// holds a secret, or is at a stage whose guards those formats lack.
    pub(super) fn sound_older_overrides(&self) -> Option<&str> {
        let texts = self.texts(|format| format < FORMAT && Some(format) == self.format())?;
        let is_sound =
            |text: &&str| hcl::parse(text).is_ok() && !has_secret_url(&text.replace("\\n", "\n"));
        let is_past_stages =
            (self.classic_stage()).is_none_or(|(stage, _)| stage == ClassicStage::Delete);
        (texts.iter().all(is_sound) && is_past_stages).then_some(texts[1])
    }

    fn texts(&self, is_wanted: impl Fn(u32) -> bool) -> Option<[&str; 2]> {
        let [main, overrides] = self.files.each_ref().map(|file| {
            let (format, text) = file.found.as_ref()?;
            is_wanted(*format).then_some(text.as_str())
        });
        Some([main?, overrides?])
    }
}

/// Puts the same digests at the end of both texts, so that a hand edit or a bad merge shows.
pub(super) fn sealed(texts: [String; 2], inputs: &Digest) -> [String; 2] {
    let seal = seal(inputs, texts.each_ref().map(String::as_str));
    texts.map(|text| format!("{text}\n{seal}\n"))
}

fn seal(inputs: &Digest, texts: [&str; 2]) -> String {
    let own = texts.into_iter().flat_map(lines);
    let own: Vec<_> = own.filter(|line| !line.starts_with(DIGEST_MARK)).collect();
    format!(
        "{DIGEST_MARK}{inputs:.32} {:.32}",
        Digest::of(own.join("\n"))
    )
}

/// Editors and git change line ends, blank lines and trailing space. None of them has a meaning.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty())
}

fn read_file(path: PathBuf) -> Result<PreparedFile> {
    let cause = "exists and was not written by `kopsan prepare`";
    let foreign = Error::new(path.display(), cause, "Rename it, and run again.");
    match fs::symlink_metadata(&path) {
        Ok(found) if found.is_file() => {}
        Ok(_) => return Err(foreign),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return Ok(PreparedFile {
                path,
                ..PreparedFile::default()
            });
        }
        Err(error) => return Err(Error::io(&path, &error)),
    }
    let bytes = Input::file(&path).read(Limit::TERRAFORM_SOURCE)?;
    // Terraform reads only UTF-8, so no other encoding can be a working file of ours.
    let Ok((mut preamble, Encoding::Utf8 | Encoding::Utf8Bom)) =
        Encoding::decode(bytes, path.display())
    else {
        return Err(foreign);
    };
    let text = preamble.split_off(preamble.find(MARK).unwrap_or(preamble.len()));
    let first_line = text.lines().next().unwrap_or(MARK).trim_end();
    let number = first_line.strip_prefix(MARK).unwrap_or_default();
    let format = number.trim_end_matches('.').parse().ok();
    match format.filter(|_| hcl::parse(&preamble).is_ok_and(|code| code.is_empty())) {
        Some(format @ ..=FORMAT) => Ok(PreparedFile {
            path,
            preamble,
            found: Some((format, text)),
        }),
        Some(newer) => {
            let cause = format!(
                "is in format {newer}, from a newer kopsan; this one knows format {FORMAT}"
            );
            Err(Error::new(path.display(), cause, "Upgrade kopsan."))
        }
        None => Err(foreign),
    }
}
