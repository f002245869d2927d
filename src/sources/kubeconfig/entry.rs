//! One cluster entry and its users, as a client would take them. No credential is kept.

use super::document::{Document, decode_base64, text};
use crate::model::{Address, Endpoint, Fields, Host, Origin, PluginDefect, Proxy};
use crate::pki::Certificate;
use crate::support::files::{Input, Limit};
use crate::support::words::{has_password, is_secret, without_password};
use crate::support::yaml::Node;

#[derive(Clone, Debug, Default)]
pub(crate) struct Entry {
    pub(crate) name: String,
    /// `None` for one that exists only in memory: kops's export, or a pod's service account.
    pub(crate) origin: Option<Origin>,
    /// The contexts that lead here, the current one first.
    pub(crate) contexts: Vec<String>,
    pub(crate) fields: Fields,
    /// `None` if kubectl could not reach a TLS server with what `server` says.
    pub(crate) server: Option<Server>,
    /// Whether it names a CA, readable or not. If it does not, clients use the system's roots.
    pub(crate) pins: bool,
    pub(crate) cas: Vec<Certificate>,
    pub(crate) proxy: Option<Proxy>,
    /// Why kubectl would refuse it.
    pub(crate) problems: Vec<String>,
    /// The user of each context that leads here. One that is missing has no credentials.
    pub(crate) users: Vec<User>,
}

/// The kinds of credential that a user has.
#[derive(Clone, Debug, Default)]
pub(crate) struct User {
    pub(crate) name: String,
    /// The current context has it.
    pub(crate) is_current: bool,
    pub(crate) certificate: Option<Certificate>,
    /// In a file, or from kops's plugin.
    pub(crate) has_certificate: bool,
    /// Or a plugin that is taken to give one.
    pub(crate) has_token: bool,
    pub(crate) has_password: bool,
    pub(crate) plugin_defect: Option<PluginDefect>,
}

/// An `https://` server URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Server {
    pub(crate) address: Address,
    /// A prefix for every request, as an API gateway needs; usually empty.
    pub(crate) path: String,
}

impl Server {
    fn parse(url: &str) -> Result<Self, String> {
        let shown = without_password(url);
        let Some((scheme, rest)) = url.split_once("://") else {
            return Err(match url {
                "" => "it has no server".to_owned(),
                _ => {
                    format!("server {shown:?} has no https://, so kubectl speaks plain HTTP to it")
                }
            });
        };
        if !scheme.eq_ignore_ascii_case("https") || url.contains(char::is_whitespace) {
            return Err(format!("server {shown:?} is not an https:// URL"));
        }
        let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        if path.contains('@') && has_password(url) {
            return Err(format!(
                "server {shown:?} has a password with an unescaped /, ? or #"
            ));
        }
        let authority = authority
            .rsplit('@')
            .next()
            .unwrap_or(authority)
            .trim_end_matches(':');
        let endpoint: Endpoint = authority
            .parse()
            .map_err(|why| format!("in server, {why}"))?;
        Ok(Self {
            address: endpoint.address(),
            path: path.to_owned(),
        })
    }

    /// The host that was meant, even by a URL that kubectl cannot use.
    pub(crate) fn host_of(url: &str) -> Option<Host> {
        let rest = url.split_once("://").map_or(url, |(_, rest)| rest).trim();
        Self::parse(&format!("https://{rest}"))
            .ok()
            .map(|server| server.address.host)
    }
}

impl Entry {
    /// An entry that exists only in memory.
    pub(crate) fn assumed(name: &str, address: Address, cas: Vec<Certificate>) -> Self {
        Self {
            name: name.to_owned(),
            fields: Fields {
                server: address.url(),
                ..Fields::default()
            },
            server: Some(Server {
                address,
                path: String::new(),
            }),
            pins: !cas.is_empty(),
            cas,
            ..Self::default()
        }
    }

    pub(crate) fn address(&self) -> Option<&Address> {
        self.server.as_ref().map(|server| &server.address)
    }

    /// The name that clients send as SNI and look for on the certificate.
    pub(crate) fn verified_name(&self) -> Option<Host> {
        match self.fields.tls_server_name.as_str() {
            "" => self.address().map(|address| address.host.clone()),
            name => name.parse().ok(),
        }
    }

    pub(super) fn read(document: &Document, name: &str, cluster: Option<Node<'_>>) -> Self {
        let mut entry = Self {
            name: name.to_owned(),
            origin: Some(document.origin.clone()),
            fields: Fields::of(cluster),
            ..Self::default()
        };
        entry.server = entry.noting(Server::parse(&entry.fields.server));
        if entry.server.is_some() && entry.verified_name().is_none() {
            let problem = "tls-server-name is not a host name";
            entry.problems.push(problem.to_owned());
        }
        entry.proxy = match text(cluster, "proxy-url") {
            "" => None,
            url => entry.noting(url.parse().map_err(|why| format!("proxy-url {why}"))),
        };
        let pem = material(document, cluster, "certificate-authority");
        entry.pins = !matches!(pem, Ok(None));
        if let Some(Some(pem)) = entry.noting(pem) {
            entry.cas = Certificate::all_in(&pem);
            if entry.cas.is_empty() {
                entry
                    .problems
                    .push("its certificate authority holds no PEM certificate".into());
            }
        }
        if entry.pins && entry.fields.insecure_skip_tls_verify {
            entry
                .problems
                .push("it has both a CA and insecure-skip-tls-verify".into());
        }
        entry
    }

    /// An exec plugin is looked at, and never run.
    pub(super) fn read_user(
        &mut self,
        document: &Document,
        name: &str,
        user: Option<Node<'_>>,
    ) -> User {
        let has = |key| !text(user, key).is_empty();
        let mapping = |key| {
            user.and_then(|user| user.get(key))
                .filter(|value| value.is_mapping())
        };
        let exec = mapping("exec");
        let mut problems = Vec::new();
        let (mut has_certificate, mut certificate) = (false, None);
        match material(document, user, "client-certificate") {
            Ok(None) => {}
            Err(problem) => problems.push(problem),
            Ok(Some(pem)) => {
                has_certificate = true;
                match Certificate::all_in(&pem).into_iter().next() {
                    Some(leaf) => certificate = Some(leaf),
                    None => problems.push("its client certificate is not a PEM certificate".into()),
                }
                let key_file = document.locate(text(user, "client-key"));
                match (has("client-key"), has("client-key-data")) {
                    (true, true) => {
                        problems.push("it has both client-key and client-key-data".into())
                    }
                    (false, false) => {
                        problems.push("it has a client certificate but no key".into())
                    }
                    (true, false) if !key_file.is_some_and(|file| file.is_file()) => {
                        problems.push(missing_key(text(user, "client-key")));
                    }
                    _ => {}
                }
            }
        }
        if has("token") && (has("username") || has("password")) {
            problems.push("it has both a token and a user name or password".into());
        }
        if exec.is_some()
            && ["command", "apiVersion"]
                .iter()
                .any(|key| text(exec, key).is_empty())
        {
            problems.push("its exec plugin lacks a command or an apiVersion".into());
        }
        self.problems.extend(
            problems
                .iter()
                .map(|problem| format!("user {name:?}: {problem}")),
        );

        // kops's own plugin hands out client certificates.
        let mut arguments = exec
            .and_then(|exec| exec.get("args"))
            .into_iter()
            .flat_map(Node::items);
        let is_kops_plugin = arguments.any(|argument| argument.value() == Some("kubectl-auth"));
        User {
            name: name.to_owned(),
            is_current: false,
            certificate,
            has_certificate: has_certificate || is_kops_plugin,
            has_token: has("token")
                || has("tokenFile")
                || mapping("auth-provider").is_some()
                || (exec.is_some() && !is_kops_plugin && !has_certificate),
            has_password: has("username"),
            plugin_defect: match text(exec, "apiVersion") {
                "" | "client.authentication.k8s.io/v1beta1" => None,
                "client.authentication.k8s.io/v1" => text(exec, "interactiveMode")
                    .is_empty()
                    .then_some(PluginDefect::NoInteractiveMode),
                "client.authentication.k8s.io/v1alpha1" => Some(PluginDefect::Alpha),
                _ => Some(PluginDefect::UnknownVersion),
            },
        }
    }

    fn noting<T>(&mut self, result: Result<T, String>) -> Option<T> {
        result.map_err(|problem| self.problems.push(problem)).ok()
    }
}

/// Only what has the look of a file's name is shown, since anything else may be the key.
fn missing_key(value: &str) -> String {
    if is_secret(value) {
        misplaced_data("client-key")
    } else if value.contains('.') {
        format!("client-key {value} is missing")
    } else {
        "the file that client-key names is missing".to_owned()
    }
}

fn misplaced_data(key: &str) -> String {
    format!(
        "{key} must name a file, and looks like data, so it is not shown; data goes in {key}-data"
    )
}

/// The bytes of `<key>-data`, or of the file that `<key>` names.
fn material(
    document: &Document,
    mapping: Option<Node<'_>>,
    key: &str,
) -> Result<Option<Vec<u8>>, String> {
    match (text(mapping, key), text(mapping, &format!("{key}-data"))) {
        ("", "") => Ok(None),
        ("", data) => Ok(decode_base64(data)),
        (path, "") => {
            let file = document.locate(path).ok_or_else(|| {
                format!("{key} names a local file, which is never read for a Secret")
            })?;
            if !file.exists() && is_secret(path) {
                return Err(misplaced_data(key));
            }
            let bytes = Input::File(file).read(Limit::SMALL);
            bytes
                .map(Some)
                .map_err(|error| format!("{key} {}: {}", error.subject, error.cause))
        }
        _ => Err(format!("it has both {key} and {key}-data")),
    }
}
