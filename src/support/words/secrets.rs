//! Recognises a key, a kubeconfig or a password that was given where a path or a name belongs.
//!
//! Such a value would otherwise come back in the error about it, and from there reach a CI log.

use std::path::Path;

pub(crate) const NOT_SHOWN: &str = "<not shown>";
/// `-----BEGIN`, `-----BEGIN CERTIFICATE` and `apiVersion`, as base64 starts them.
const ENCODED_PEM: &str = "LS0tLS1CRUdJT";
const ENCODED_CERTIFICATE: &str = "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS";
const ENCODED_KUBECONFIG: &str = "YXBpVmVyc2lvb";

/// Whether this is what a file holds, and no path or name: PEM, YAML, JSON, base64 or a token.
pub(crate) fn is_content(text: &str) -> bool {
    // Content shows what it is long before this.
    let text = text[..text.floor_char_boundary(64 << 10)].trim();
    let markers = [
        "-----BEGIN",
        "PRIVATE KEY",
        "apiVersion:",
        "token: ",
        "-data: ",
    ];
    markers.iter().any(|marker| text.contains(marker))
        || (text.starts_with('{') && text.contains(':'))
        // A list of values may have a line break after each comma.
        || text.split(',').any(|item| item.trim().contains('\n'))
        || text.split(|c| !u8::try_from(c).is_ok_and(is_in_word)).any(is_encoded)
}

/// Whether a URL, with or without its scheme, has a user name, a password or a token in it.
pub(crate) fn has_password(url: &str) -> bool {
    let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
    if secret_query(rest).is_some() {
        return true;
    }
    let Some((login, _)) = rest.rsplit_once('@') else {
        return false;
    };
    // A password may hold a slash, and a path an @. What comes first tells them apart.
    let first = login.split(['/', '?', '#']).next().unwrap_or_default();
    if first == login {
        return login.contains(':') || !matches!(scheme, "" | "ssh");
    }
    match first.rsplit_once(':') {
        Some((host, port)) => {
            let is_host = host.contains(['.', '[']) || host == "localhost";
            first.contains('@') || !is_host || port.parse::<u16>().is_err()
        }
        None => first.contains('@'),
    }
}

/// A URL with any user name, password and token masked. What is no URL but content is left out.
pub(crate) fn without_password(url: &str) -> String {
    if is_content(url) {
        return NOT_SHOWN.to_owned();
    }
    let start = url.find("://").map_or(0, |at| at + 3);
    let mut shown = match url[start..].rfind('@') {
        Some(at) => format!("{}***{}", &url[..start], &url[start + at..]),
        None => url.to_owned(),
    };
    if let Some(at) = secret_query(&shown) {
        shown.replace_range(at.., "?***");
    }
    shown
}

/// Whether a value that should be a path, a name or an address must not be shown.
pub(crate) fn is_secret(value: &str) -> bool {
    is_content(value) || has_password(value)
}

/// A path that exists is a path, whatever it looks like.
pub(crate) fn shown_path(path: &Path) -> String {
    let text = path.to_string_lossy();
    match is_secret(&text) && !path.exists() {
        true => without_password(&text),
        false => text.into_owned(),
    }
}

/// A sentence without the keys, tokens and passwords that it quotes. Libraries write such sentences.
pub(crate) fn masked(sentence: &str) -> String {
    let mut text = sentence.to_owned();
    if text.contains("PRIVATE KEY-----")
        && let Some(start) = text.find("-----BEGIN")
    {
        let end = match text[start..].rfind("-----END") {
            Some(last) => text[start + last + 5..]
                .find("-----")
                .map_or(text.len(), |dashes| start + last + dashes + 10),
            None => text.len(),
        };
        text.replace_range(start..end, NOT_SHOWN);
    }
    // The credentials of a kubeconfig, whether or not its line breaks are escaped.
    if let Some(users) = ["users:\n", "users:\r", "users:\\"]
        .iter()
        .find_map(|start| text.find(start))
    {
        text.replace_range(users.., NOT_SHOWN);
    }
    if text.contains("://") && (text.contains('@') || text.contains('?')) {
        text = text.split_inclusive(ends_a_url).map(masked_url).collect();
    }
    let mut result = String::with_capacity(text.len());
    let mut rest = text.as_str();
    while !rest.is_empty() {
        // Words are ASCII, so each of these falls between characters.
        let start = rest.bytes().position(is_in_word).unwrap_or(rest.len());
        let length = rest.bytes().skip(start).position(|byte| !is_in_word(byte));
        let end = length.map_or(rest.len(), |length| start + length);
        let word = rest[start..end].trim_end_matches('.');
        // A certificate is public, and a printed kubectl command may need it.
        if is_encoded(word) && !word.contains(ENCODED_CERTIFICATE) {
            result.extend([&rest[..start], NOT_SHOWN, &rest[start + word.len()..end]]);
        } else {
            result += &rest[..end];
        }
        rest = &rest[end..];
    }
    result
}

fn masked_url(part: &str) -> String {
    let url = part.trim_end_matches(ends_a_url);
    if url.contains("://") && has_password(url) {
        without_password(url) + &part[url.len()..]
    } else {
        part.to_owned()
    }
}

/// Where a query that holds a credential starts.
fn secret_query(url: &str) -> Option<usize> {
    let at = url.find('?')?;
    let query = url[at..].to_ascii_lowercase();
    let names = [
        "auth",
        "credential",
        "key",
        "pass",
        "secret",
        "sig",
        "token",
    ];
    (query.contains('=') && names.iter().any(|name| query.contains(name))).then_some(at)
}

fn ends_a_url(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\r' | '\n' | '"' | '`')
}

fn is_in_word(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'+' | b'/' | b'=' | b'.' | b'_' | b'-')
}

/// Base64 of a known format, a JWT, or enough random characters for a key.
fn is_encoded(word: &str) -> bool {
    if word.len() < 40 {
        return false;
    }
    // The word's start is sample enough. A word is ASCII.
    let word = &word[..word.len().min(4096)];
    let is_jwt = word.contains("eyJ") && word.contains(".eyJ");
    if is_jwt || word.contains(ENCODED_PEM) || word.contains(ENCODED_KUBECONFIG) {
        return true;
    }
    if !word.contains(['.', '_', '-']) {
        return is_random(word);
    }
    // The word may have been joined to a folder. Terragrunt's cache has random folders of 27 characters.
    let has_long_part = |run: &str| run.split('/').any(|part| part.len() >= 32);
    word.split(['.', '_', '-'])
        .any(|run| run.len() >= 64 && has_long_part(run) && is_random(run))
}

fn is_random(word: &str) -> bool {
    let class = |byte: &u8| (byte.is_ascii_uppercase(), byte.is_ascii_lowercase());
    let bytes = word.as_bytes();
    let capitals = bytes.iter().filter(|byte| byte.is_ascii_uppercase());
    let changes = bytes
        .windows(2)
        .filter(|pair| class(&pair[0]) != class(&pair[1]));
    // Random base64 has 41% capitals, and changes class at 64% of its characters.
    capitals.count() * 5 >= word.len() && changes.count() * 20 >= word.len() * 9
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};

    use super::*;

    #[test]
    fn passwords_are_told_from_paths_and_names() {
        for (url, expected) in [
            ("http://me:p@ss@proxy:3128", "http://***@proxy:3128"),
            ("https://me:12/34@host", "https://***@host"),
            ("https://first.last:a/b@host", "https://***@host"),
            ("https://token@host", "https://***@host"),
            ("s3://id:se/cret@bucket", "s3://***@bucket"),
            ("me:secret@host", "***@host"),
            ("https://host/?access_token=x", "https://host/?***"),
        ] {
            assert!(is_secret(url), "{url}");
            assert_eq!(without_password(url), expected);
        }
        for plain in [
            "https://host",
            "https://gateway.example:8443/clusters/a@b",
            "s3://bucket/team@prod",
            "ssh://admin@node:22",
            "admin@node",
            "/var/lib/jenkins/workspace@2/kubeconfig",
            "/Users/JaneDoe/Projects/MyCompany/Infra/Clusters/ProdEast1/Terraform",
            "/w/.terragrunt-cache/Xk3vQ9LmZp0aB7cD1eF5gH2iJ4k/Yl4wR0MnAq1bC8dE2fG6hI3jK5l/prod",
            "arn:aws:eks:us-east-1:111122223333:cluster/demo",
            "a.example,\nb.example\n",
        ] {
            assert!(!is_secret(plain), "{plain}");
            assert_eq!(masked(&format!("in {plain}.")), format!("in {plain}."));
        }
    }

    #[test]
    fn a_key_is_recognised_in_every_form_that_people_paste() {
        let key = rcgen::KeyPair::generate().unwrap();
        let pem = key.serialize_pem();
        for form in [
            pem.clone(),
            pem.replace('\n', " "),
            pem.replace('\n', "\\n"),
            BASE64_STANDARD.encode(&pem),
            BASE64_STANDARD.encode(key.serialize_der()),
        ] {
            assert_eq!(without_password(&form), NOT_SHOWN);
            let sentence = masked(&format!("cannot open \"{form}\": too long"));
            assert!(
                sentence.len() < 42 && sentence.ends_with("\": too long"),
                "{sentence}"
            );
        }
    }
}
