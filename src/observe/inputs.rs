//! The inputs that all clusters share: Terraform, the kubeconfig and `--ca-cert`.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use super::Source;
use crate::model::{Access, Options, SecretForm, SecretName, SecretSelector};
use crate::pki::Certificate;
use crate::sources::kube::{KubeconfigSecret, service_account};
use crate::sources::kubeconfig::{Entry, Kubeconfig};
use crate::sources::probe::{HostsFile, system_roots};
use crate::sources::terraform::TerraformInput;
use crate::support::error::{Error, ErrorKind, Result};
use crate::support::files::Input;
use crate::support::words::is_content;

#[derive(Clone)]
pub(crate) struct Inputs {
    pub(super) terraform: Source<Arc<TerraformInput>>,
    pub(crate) kubeconfig: Source<Kubeconfig>,
    /// The Secrets that `kubeconfig` came from, one for each of its documents.
    pub(crate) secrets: Vec<KubeconfigSecret>,
    /// Why each of some Secrets could not be read, while others could.
    pub(crate) unread_secrets: Vec<Error>,
    /// Under `--in-cluster`, the only entry.
    pub(super) pod: Option<Entry>,
    pub(super) given_cas: Vec<Certificate>,
    /// `--hosts-file`.
    pub(super) hosts: Option<HostsFile>,
    pub(crate) notes: Vec<String>,
    system_roots: OnceLock<Vec<Certificate>>,
}

impl Inputs {
    /// stdin and pipes can be read only once, so those inputs are taken from `previous`.
    pub(super) async fn read(options: &Options, previous: Option<&Self>) -> Result<Self> {
        let piped = |input: &Option<Input>| match input {
            Some(input) if input.is_stream() => previous,
            _ => None,
        };
        if let Some(path) = &options.ssh_config
            && Input::file(path).is_stream()
        {
            let cause = "this is a pipe, and ssh reads its configuration again for each connection";
            return Err(Error::new("--ssh-config", cause, "Name a file."));
        }
        let given_cas = match (piped(&options.ca_cert), &options.ca_cert) {
            (Some(previous), _) => previous.given_cas.clone(),
            (None, input) => input
                .as_ref()
                .map(Certificate::read)
                .transpose()?
                .unwrap_or_default(),
        };
        let terraform = async {
            if let Some(previous) = piped(&options.terraform) {
                return previous.terraform.clone();
            }
            let options = options.clone();
            off_thread(move || super::terraform::read(&options)).await
        };
        let kubeconfig = async {
            if let Some(previous) = piped(&options.kubeconfig) {
                return previous.kubeconfig.clone();
            }
            if !options.secrets.is_empty() || options.in_cluster {
                return Source::Skipped("--in-cluster".to_owned());
            }
            let input = options.kubeconfig.clone();
            off_thread(move || read_kubeconfig(input)).await
        };
        let (terraform, kubeconfig) = tokio::join!(terraform, kubeconfig);
        let hosts = match (options.network.hosts_file.as_deref(), previous) {
            (Some(path), Some(previous)) if !path.is_file() => previous.hosts.clone(),
            (path, _) => path.map(HostsFile::read).transpose()?,
        };
        let mut inputs = Self {
            terraform,
            kubeconfig,
            given_cas,
            hosts,
            secrets: Vec::new(),
            unread_secrets: Vec::new(),
            pod: None,
            notes: Vec::new(),
            system_roots: OnceLock::new(),
        };
        if let Err(error) = inputs.read_from_kubernetes(options).await {
            inputs.kubeconfig = Source::Failed(error);
        }
        Ok(inputs)
    }

    pub(crate) fn failure(&self) -> Option<&Error> {
        self.terraform.failure().or(self.kubeconfig.failure())
    }

    pub(crate) fn system_roots(&self) -> &[Certificate] {
        self.system_roots.get_or_init(system_roots)
    }

    async fn read_from_kubernetes(&mut self, options: &Options) -> Result<()> {
        if !options.secrets.is_empty() {
            self.read_secrets(options).await?;
        }
        if options.in_cluster && self.secrets.is_empty() {
            let (address, cas) = service_account()?;
            self.pod = Some(Entry::assumed("in-cluster", address, cas));
        }
        Ok(())
    }

    /// A Secret that cannot be read does not stop the others.
    async fn read_secrets(&mut self, options: &Options) -> Result<()> {
        let mut seen = HashSet::new();
        let mut names = Vec::from_iter(options.named_secrets().cloned());
        names.retain(|name| seen.insert(name.to_string()));
        let (key, timeout) = (options.secret_key.as_deref(), options.network.timeout());
        let access = access(options)?;
        let mut results = KubeconfigSecret::read_all(&names, key, &access, timeout).await?;
        for selector in &options.secrets {
            let SecretSelector::Namespace(namespace) = selector else {
                continue;
            };
            let listed = KubeconfigSecret::list(namespace, key, &access, timeout).await?;
            if listed.is_empty() && !options.in_cluster {
                let cause = "no Secret there is a cluster of Argo CD or holds a kubeconfig";
                return Err(Error::new(
                    selector,
                    cause,
                    "Check the namespace, and --secret-key.",
                ));
            }
            for secret in listed {
                if seen.insert(secret.origin.name.to_string()) {
                    names.push(secret.origin.name.clone());
                    results.push(Ok(Some(secret)));
                }
            }
        }
        let falls_back =
            options.in_cluster && results.iter().all(|result| matches!(result, Ok(None)));
        if falls_back {
            self.notes.extend(names.iter().map(|name| {
                format!("Secret {name} does not exist, so kopsan is falling back to the pod's service account (--in-cluster).")
            }));
            return Ok(());
        }
        let found = || results.iter().flatten().flatten();
        if let Some(key) = key
            && found().next().is_some()
            && found().all(|secret| secret.origin.form != SecretForm::Kubeconfig(key.to_owned()))
        {
            let cause = format!("no Secret that was read has the key {key:?}");
            return Err(Error::new(
                "--secret-key",
                cause,
                "Check its name, or drop the flag.",
            ));
        }
        let (mut documents, mut errors) = (Vec::new(), Vec::new());
        for (name, result) in names.iter().zip(results) {
            let secret = result.and_then(|secret| secret.ok_or_else(|| not_found(name)));
            match secret.and_then(|secret| Ok((secret.document()?, secret))) {
                Ok((document, secret)) => {
                    self.notes.extend(secret.owner().map(|owner| {
                        format!("Warning: {owner} owns Secret {name}, and its controller may write the old value back.")
                    }));
                    documents.push(Arc::new(document));
                    self.secrets.push(secret);
                }
                Err(error) => errors.push(error),
            }
        }
        if let ([], [first, others @ ..]) = (documents.as_slice(), errors.as_slice()) {
            self.notes.extend(others.iter().map(Error::to_string));
            return Err(first.clone());
        }
        self.kubeconfig = Source::Read(Kubeconfig::new(documents));
        self.unread_secrets = errors;
        Ok(())
    }
}

fn not_found(name: &SecretName) -> Error {
    let remedy = "Check its name. kopsan never creates a Secret. If none exists, --in-cluster checks the pod's own cluster instead.";
    Error::new(format!("Secret {name}"), "it was not found", remedy).with_kind(ErrorKind::NotFound)
}

/// What reaches the Secret: `--kubeconfig`, else the pod's service account, else as kubectl.
fn access(options: &Options) -> Result<Access> {
    let in_a_pod = options.in_cluster || std::env::var_os("KUBERNETES_SERVICE_HOST").is_some();
    let files = match &options.kubeconfig {
        Some(Input::File(file)) => vec![file.clone()],
        _ if in_a_pod && options.context.is_none() => return Ok(Access::ServiceAccount),
        _ => default_paths()?,
    };
    // The journal needs absolute paths, and the context that is current now and not at the undo.
    let read = Kubeconfig::read(&files.into_iter().map(Input::File).collect::<Vec<_>>())?;
    Ok(Access::Kubeconfig {
        files: read.files(),
        context: options
            .context
            .as_deref()
            .or(read.current_context())
            .map(str::to_owned),
    })
}

/// kubectl stops at a file that it cannot load, named or not. So does this.
fn read_kubeconfig(named: Option<Input>) -> Source<Kubeconfig> {
    let inputs: Vec<_> = match named {
        Some(input) => vec![input],
        None => match default_paths() {
            Ok(paths) => paths.into_iter().map(Input::File).collect(),
            Err(error) => return Source::Failed(error),
        },
    };
    if inputs.is_empty() {
        return Source::Skipped("none found".to_owned());
    }
    Source::of(Kubeconfig::read(&inputs), true)
}

/// Split at its colons, a kubeconfig in `KUBECONFIG` would pass for a list of missing files.
fn default_paths() -> Result<Vec<PathBuf>> {
    let paths = Kubeconfig::default_paths();
    let list = std::env::var_os("KUBECONFIG").unwrap_or_default();
    if is_content(&list.to_string_lossy()) && !paths.iter().any(|path| path.is_file()) {
        return Err(Error::content_given("KUBECONFIG"));
    }
    Ok(paths)
}

async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Source<T> + Send + 'static,
) -> Source<T> {
    let broke = |error| {
        Source::Failed(Error::new(
            "kopsan",
            error,
            "This is a bug: please report it.",
        ))
    };
    tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(broke)
}
