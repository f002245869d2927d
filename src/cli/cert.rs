//! `cert inspect` and `cert issue`: single certificates, outside the pipeline.

use std::fs;
use std::path::Path;

use console::Style;
use serde::Serialize;
use time::OffsetDateTime;

use super::args::{Format, Issue};
use super::terminal::Terminal;
use crate::apply::read_key;
use crate::error::{Error, Result};
use crate::files::{Input, Limit, Staged};
use crate::kops::default_names;
use crate::model::{Endpoint, San, hex};
use crate::options::Network;
use crate::pki::{
    Certificate, Predecessor, Renewal, Successor, Validity, issue_with_new_key, pem_of,
    random_serial,
};
use crate::probe::{Outcome, Prober, Proxy, Target};
use crate::report::text::Page;
use crate::words::{inert, moment};

const NEW_KEY: &str = "up to kops 1.18 the server's key also signs service-account tokens, so installing a new key \
    invalidates every one of them. --from keeps the key.";

#[derive(Serialize)]
struct Listing {
    version: u32,
    source: String,
    certificates: Vec<Description>,
    /// The names that `cert issue` added.
    added: Vec<String>,
}

#[derive(Serialize)]
struct Description {
    subject: String,
    issuer: String,
    serial: String,
    not_before: String,
    not_after: String,
    validity: &'static str,
    is_ca: bool,
    key: String,
    sha256: String,
    sans: Vec<String>,
}

pub(super) async fn inspect(source: &Path, network: &Network, terminal: &Terminal) -> Result<u8> {
    let text = source.to_string_lossy();
    let looks_like_a_file = [".crt", ".pem", ".cer", ".cert", ".der", ".key"]
        .iter()
        .any(|ending| text.ends_with(ending));
    let server = text.parse::<Endpoint>().ok().filter(|_| !source.exists() && !looks_like_a_file);
    let certificates = match server {
        None => Certificate::read(&source.to_owned().into())?,
        Some(server) => {
            let address = server.address();
            let target = Target {
                server_name: server.host,
                proxy: Proxy::from_environment(&address),
                address,
            };
            let roots =
                if target.proxy.is_some() { crate::probe::system_roots() } else { Vec::new() };
            match &Prober::new(network.resolver(), network.timeout())
                .probe(target, &roots)
                .await
                .outcome
            {
                Outcome::Answered { chains, .. } => {
                    chains.iter().flat_map(|chain| chain.certificates().cloned()).collect()
                }
                Outcome::Unresolvable(why) => {
                    return Err(Error::new(
                        text,
                        format!("no such file or host ({why})"),
                        "Check the name.",
                    ));
                }
                Outcome::Unreachable(why) => {
                    return Err(Error::new(text, why, "Check the port and the network."));
                }
            }
        }
    };
    show(&text, &certificates, &[], terminal)
}

pub(super) fn issue(issue: &Issue, terminal: &Terminal) -> Result<u8> {
    if [Some(&issue.ca_cert), Some(&issue.ca_key), issue.from.as_ref()]
        .into_iter()
        .filter(|input| *input == Some(&Input::Stdin))
        .count()
        > 1
    {
        return Err(Error::new("stdin", "can feed only one input", "Give the others as files."));
    }
    let cas = Certificate::read(&issue.ca_cert)?;
    refuse_to_overwrite(issue)?;
    let old = issue
        .from
        .as_ref()
        .map(|from| Certificate::read(from).map(|chain| (from, chain)))
        .transpose()?;
    let key = read_key(&issue.ca_key)?;
    let ca = cas.iter().find(|ca| key.belongs_to(ca)).ok_or_else(|| {
        Error::new(
            &issue.ca_key,
            format!("this key does not match the CA certificate in {}", issue.ca_cert),
            "Pass that CA's own key.",
        )
    })?;
    let now = OffsetDateTime::now_utc();
    let unsigned = |cause| Error::new(&issue.ca_cert, cause, "Nothing was written.");
    let stage = |path: &Path, text: &str, mode| {
        Staged::beside(path, text.as_bytes(), mode).map_err(|error| Error::io(path, &error))
    };

    let (chain, added, new_key) = if let Some((from, mut chain)) = old {
        let internal = issue.cluster.as_ref().map(|cluster| cluster.internal_name());
        let predecessor =
            Predecessor::verify(&chain[0], std::slice::from_ref(ca), internal.as_ref(), now)
                .map_err(|cause| {
                    Error::new(
                        from,
                        format!("cannot be reissued: {cause}"),
                        "Pass the API server's certificate, and the CA that signed it.",
                    )
                })?;
        let successor = Successor::new(
            predecessor,
            &unique(issue.sans.clone()),
            Renewal::OriginalLifetime,
            now,
        );
        chain[0] = random_serial()
            .and_then(|serial| successor.sign(&key, &serial, now))
            .map_err(unsigned)?;
        (chain, successor.added, None)
    } else {
        let names = unique(
            issue.cluster.iter().flat_map(default_names).chain(issue.sans.clone()).collect(),
        );
        let (certificate, pem) = issue_with_new_key(&names, ca, &key, now).map_err(unsigned)?;
        (vec![certificate], issue.sans.clone(), issue.key_out.as_deref().zip(Some(pem)))
    };
    let certificate = stage(&issue.out, &pem_of(&chain), 0o644)?;
    if let Some((path, pem)) = new_key {
        stage(path, &pem, 0o600)?.create().map_err(|error| Error::io(path, &error))?;
        terminal.remark("warning: ", Style::new().yellow().bold(), NEW_KEY);
    }
    certificate.replace().map_err(|error| Error::io(&issue.out, &error))?;
    show(&issue.out.to_string_lossy(), &chain[..1], &added, terminal)
}

/// `--out` may replace a server's certificate, and nothing else. No key is ever replaced.
fn refuse_to_overwrite(issue: &Issue) -> Result<()> {
    let refuse = |path: &Path, cause| {
        Err(Error::new(path.display(), cause, "Choose another name; nothing was written."))
    };
    if let Some(key) = &issue.key_out {
        if fs::symlink_metadata(key).is_ok() {
            return refuse(key, "already exists");
        }
        if std::path::absolute(key).ok() == std::path::absolute(&issue.out).ok() {
            return refuse(key, "is named for both the certificate and the key");
        }
    }
    let existing = zeroize::Zeroizing::new(if issue.out.is_file() {
        Input::file(&issue.out).read(Limit::SMALL)?
    } else {
        Vec::new()
    });
    let is_leaf =
        Certificate::all_in(&existing).first().is_some_and(|first| first.is_ca != Some(true));
    if !existing.is_empty()
        && (!is_leaf || existing.windows(11).any(|words| words == b"PRIVATE KEY"))
    {
        return refuse(&issue.out, "exists and holds something other than a server's certificate");
    }
    Ok(())
}

fn unique(names: Vec<San>) -> Vec<San> {
    let first =
        |(index, name): (usize, &San)| (!names[..index].contains(name)).then(|| name.clone());
    names.iter().enumerate().filter_map(first).collect()
}

fn show(
    source: &str,
    certificates: &[Certificate],
    added: &[San],
    terminal: &Terminal,
) -> Result<u8> {
    let names =
        |names: &[San]| names.iter().map(|name| inert(&name.to_string())).collect::<Vec<_>>();
    let describe = |certificate: &Certificate| Description {
        subject: inert(&certificate.subject),
        issuer: inert(&certificate.issuer),
        serial: hex(&certificate.serial),
        not_before: moment(certificate.not_before),
        not_after: moment(certificate.not_after),
        validity: match certificate.validity(OffsetDateTime::now_utc()) {
            Validity::NotYet => "not-yet-valid",
            Validity::Good => "valid",
            Validity::Expiring => "expiring",
            Validity::Expired => "expired",
        },
        is_ca: certificate.is_ca == Some(true),
        key: certificate.key.to_string(),
        sha256: certificate.fingerprint().to_string(),
        sans: names(&certificate.names),
    };
    let listing = Listing {
        version: 1,
        source: inert(source),
        certificates: certificates.iter().map(describe).collect(),
        added: names(added),
    };
    if terminal.format == Format::Json {
        return terminal.json(&listing).map(|()| 0);
    }
    let mut page = Page::new(terminal.look());
    page.line("", &listing.source, Style::new().bold());
    for one in &listing.certificates {
        page.gap();
        let subject = format!("{}{}", one.subject, if one.is_ca { " (a CA)" } else { "" });
        let dates = format!("{} to {} ({})", one.not_before, one.not_after, one.validity);
        let rows = [
            ("subject", &subject),
            ("issuer", &one.issuer),
            ("dates", &dates),
            ("key", &one.key),
            ("serial", &one.serial),
            ("sha256", &one.sha256),
        ];
        rows.into_iter()
            .for_each(|(label, value)| page.line(&format!("  {label:<8} "), value, Style::new()));
        for (index, name) in one.sans.iter().enumerate() {
            let (sign, style) = if listing.added.contains(name) {
                ('+', Style::new().green())
            } else {
                (' ', Style::new())
            };
            page.line(
                &format!("  {:<6} {sign} ", if index == 0 { "names" } else { "" }),
                name,
                style,
            );
        }
    }
    terminal.print(&page.finish()).map(|()| 0)
}
