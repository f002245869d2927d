//! `cert inspect` and `cert issue`: single certificates, outside the pipeline.

use std::path::{Path, PathBuf};

use console::Style;
use serde::Serialize;
use time::OffsetDateTime;

use super::format::Format;
use super::terminal::Terminal;
use super::values::input;
use crate::apply::Issue;
use crate::model::{ClusterName, Endpoint, Network, Proxy, San, Target};
use crate::pki::{Certificate, Chain, Validity};
use crate::report::writer::TextWriter;
use crate::sources::probe::{HostsFile, ProbeOutcome, Prober, Resolver, Unreachable, system_roots};
use crate::support::digest::hex;
use crate::support::error::{Error, ErrorKind, Result};
use crate::support::files::Input;
use crate::support::words::{inert, moment};

const NEW_KEY: &str = "up to kops 1.18 the server's key also signs service-account tokens, so installing a new key \
    invalidates every one of them. To keep the key, pass --from.";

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
    let certificates = match text.parse::<Endpoint>() {
        Ok(server) if !source.exists() && !looks_like_a_file => served_by(server, network).await?,
        _ => Certificate::read(&source.to_owned().into())?,
    };
    show(&text, &certificates, &[], terminal)
}

async fn served_by(server: Endpoint, network: &Network) -> Result<Vec<Certificate>> {
    let address = server.address();
    let target = Target {
        server_name: server.host.clone(),
        proxy: Proxy::from_environment(&address),
        address,
    };
    let roots = match target.proxy {
        Some(_) => system_roots(),
        None => Vec::new(),
    };
    let hosts = network
        .hosts_file
        .as_deref()
        .map(HostsFile::read)
        .transpose()?;
    let prober = Prober::new(Resolver::new(network.dns_server, hosts), network.timeout());
    let (kind, cause, remedy) = match &prober.probe(target, &roots).await.outcome {
        ProbeOutcome::Answered { chains, .. } => {
            return Ok(chains
                .iter()
                .flat_map(Chain::certificates)
                .cloned()
                .collect());
        }
        ProbeOutcome::NotProbed(error) => return Err(error.clone()),
        ProbeOutcome::Unresolvable(why) => (
            ErrorKind::NotFound,
            format!("there is no such file or host ({why})"),
            "Check the name.",
        ),
        ProbeOutcome::Placeholder => (
            ErrorKind::Unavailable,
            "this name resolves to kops's placeholder address, so dns-controller has not run"
                .to_owned(),
            "Name the load balancer or a control plane node instead.",
        ),
        ProbeOutcome::Unreachable(how, why) => {
            let kind = match how {
                Unreachable::TimedOut => ErrorKind::TimedOut,
                _ => ErrorKind::Unavailable,
            };
            (kind, why.clone(), "Check the port and the network.")
        }
    };
    Err(Error::new(server, cause, remedy).with_kind(kind))
}

pub(super) fn issue(issue: &Issue, terminal: &Terminal) -> Result<u8> {
    let (certificate, added) = crate::apply::issue(issue)?;
    if issue.key_out.is_some() {
        terminal.remark("warning: ", Style::new().yellow().bold(), NEW_KEY);
    }
    show(
        &issue.out.to_string_lossy(),
        &[certificate],
        &added,
        terminal,
    )
}

fn show(
    source: &str,
    certificates: &[Certificate],
    added: &[San],
    terminal: &Terminal,
) -> Result<u8> {
    let names = |names: &[San]| {
        names
            .iter()
            .map(|name| inert(&name.to_string()))
            .collect::<Vec<_>>()
    };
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
    let mut out = TextWriter::new(terminal.look());
    out.line("", &listing.source, Style::new().bold());
    for one in &listing.certificates {
        out.gap();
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
            .for_each(|(label, value)| out.line(&format!("  {label:<8} "), value, Style::new()));
        for (index, name) in one.sans.iter().enumerate() {
            let (sign, style) = if listing.added.contains(name) {
                ('+', Style::new().green())
            } else {
                (' ', Style::new())
            };
            out.line(
                &format!("  {:<6} {sign} ", if index == 0 { "names" } else { "" }),
                name,
                style,
            );
        }
    }
    terminal.print(&out.finish()).map(|()| 0)
}

// The flags of `cert issue`.
#[derive(Debug, clap::Args)]
#[group(skip)]
pub(super) struct IssueFlags {
    /// Sign with the CA whose certificate is in this file
    #[arg(long, value_name = "FILE", value_parser = input())]
    ca_cert: Input,
    /// Read the CA's private key from this file, or from stdin with -
    #[arg(long, value_name = "FILE", value_parser = input())]
    ca_key: Input,
    /// Reissue this certificate, and keep its key and its names
    #[arg(long, value_name = "CERT", value_parser = input())]
    from: Option<Input>,
    /// Give the certificate the names that kops gives this cluster by default
    #[arg(long, value_name = "NAME", required_unless_present = "from")]
    cluster: Option<ClusterName>,
    /// Add this name or IP address to the certificate. You can repeat this flag
    #[arg(long = "san", value_name = "NAME", value_delimiter = ',')]
    sans: Vec<San>,
    /// Write the certificate to this file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Without --from, write the new key to this file. The file must not exist yet
    #[arg(
        long,
        value_name = "FILE",
        required_unless_present = "from",
        conflicts_with = "from"
    )]
    key_out: Option<PathBuf>,
}

impl From<IssueFlags> for Issue {
    fn from(flags: IssueFlags) -> Self {
        Self {
            ca_cert: flags.ca_cert,
            ca_key: flags.ca_key,
            from: flags.from,
            cluster: flags.cluster,
            sans: flags.sans,
            out: flags.out,
            key_out: flags.key_out,
        }
    }
}
