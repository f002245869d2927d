//! Finds `kube_env.yaml`, the boot configuration, in the user data that kops renders.

use std::io::Read;
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::GzDecoder;

const DELIMITER: &str = "__EOF_KUBE_ENV";
/// How the line that `compressUserData` writes ends, after `echo "<base64>`.
pub(crate) const GUNZIP: &str = "\" | base64 -d | gzip -d > conf/kube_env.yaml";
/// EC2 takes 16 KiB of user data, and no real configuration shrinks to that from more than this.
const MAX_UNZIPPED: u64 = 1 << 20;

/// The boot configuration, in the form that the script holds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Boot {
    /// The place of a here-document's body in the script.
    Plain(Range<usize>),
    /// The text that the script unzips.
    Compressed(String),
}

impl Boot {
    pub(super) fn text<'a>(&'a self, script: &'a str) -> &'a str {
        match self {
            Self::Plain(body) => &script[body.clone()],
            Self::Compressed(text) => text,
        }
    }

    /// `None` if the script has none, as on a bastion.
    pub(crate) fn find(script: &str) -> Option<Self> {
        let part = nodeup_part(script)?;
        let mut end = part.start;
        let mut body = None;
        for line in script[part].split_inclusive('\n') {
            let start = end;
            end += line.len();
            let line = line.trim_end();
            if let Some(body) = body {
                if line == DELIMITER {
                    return Some(Self::Plain(body..start));
                }
            } else if line.starts_with("cat ") && line.contains(DELIMITER) {
                body = Some(end);
            } else if let Some(echo) = line.strip_suffix(GUNZIP) {
                return unzip(echo.strip_prefix("echo \"")?).map(Self::Compressed);
            }
        }
        None
    }
}

/// kops's own script. With `additionalUserData` it is the first part of a MIME archive, and the
/// other parts are the user's, which may hold anything.
fn nodeup_part(script: &str) -> Option<Range<usize>> {
    const BOUNDARY: &str = "\n--MIMEBOUNDARY";
    if !script.starts_with("Content-Type: multipart/") {
        return Some(0..script.len());
    }
    let start = script.find(BOUNDARY)? + BOUNDARY.len();
    let end = start + script[start..].find(BOUNDARY)?;
    let mut headers = script[start..end]
        .lines()
        .skip(1)
        .take_while(|line| !line.trim().is_empty());
    headers
        .any(|header| header.contains("filename=\"nodeup.sh\""))
        .then_some(start..end)
}

fn unzip(base64: &str) -> Option<String> {
    let zipped = BASE64_STANDARD.decode(base64).ok()?;
    let mut reader = GzDecoder::new(zipped.as_slice()).take(MAX_UNZIPPED);
    let mut text = String::new();
    reader.read_to_string(&mut text).ok()?;
    (reader.limit() > 0).then_some(text)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::Compression;
    use flate2::write::GzEncoder;

    use super::*;

    const PLAIN: &str =
        "#!/bin/bash\ncat > conf/kube_env.yaml << '__EOF_KUBE_ENV'\nA: 1\n\n__EOF_KUBE_ENV\nrun\n";

    fn compressed(text: &str) -> String {
        let mut zip = GzEncoder::new(Vec::new(), Compression::fast());
        zip.write_all(text.as_bytes()).unwrap();
        let base64 = BASE64_STANDARD.encode(zip.finish().unwrap());
        format!(
            "echo \"AAAA\" | base64 -d | gzip -d > conf/cluster_spec.yaml\necho \"{base64}{GUNZIP}\n"
        )
    }

    fn multipart(parts: &[(&str, &str)]) -> String {
        let mut text = "Content-Type: multipart/mixed; boundary=\"MIMEBOUNDARY\"\r\n".to_owned();
        for (name, content) in parts {
            text += &format!(
                "\r\n--MIMEBOUNDARY\r\nContent-Disposition: attachment; filename=\"{name}\"\r\n\r\n{content}"
            );
        }
        text + "\r\n--MIMEBOUNDARY--\r\n"
    }

    #[test]
    fn it_is_found_in_each_form() {
        let decoy = PLAIN.replace("A: 1", "B: 2");
        for (script, expected) in [
            (PLAIN.to_owned(), Some("A: 1\n\n")),
            (PLAIN.replace("conf/", ""), Some("A: 1\n\n")),
            (PLAIN.replace('\n', "\r\n"), Some("A: 1\r\n\r\n")),
            (compressed("A: 1\n"), Some("A: 1\n")),
            (
                multipart(&[("nodeup.sh", PLAIN), ("own.sh", &decoy)]),
                Some("A: 1\n\n"),
            ),
            (
                multipart(&[("nodeup.sh", &compressed("A: 1\n")), ("own.sh", &decoy)]),
                Some("A: 1\n"),
            ),
            (multipart(&[("bastion.sh", &decoy)]), None),
            (PLAIN.replace("\n__EOF_KUBE_ENV\n", "\n"), None),
            (format!("echo \"AAAA{GUNZIP}\n"), None),
            (compressed(&"a".repeat(2 << 20)), None),
            (String::new(), None),
        ] {
            let boot = Boot::find(&script);
            assert_eq!(
                boot.as_ref().map(|boot| boot.text(&script)),
                expected,
                "{script:.300}"
            );
        }
    }
}
