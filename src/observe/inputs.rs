//! The inputs that all clusters share: Terraform, the kubeconfig and `--ca-cert`.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use super::Source;
use crate::model::{Options, SecretName};
use crate::pki::Certificate;
use crate::sources::kube::{Access, KubeconfigSecret, service_account};
use crate::sources::kubeconfig::{Document, Entry, Kubeconfig, Origin};
use crate::sources::probe::{HostsFile, system_roots};
use crate::sources::terraform::TerraformInput;
use crate::support::error::{Error, ErrorKind, Result};
use crate::support::files::Input;
use crate::support::words::is_content;

#[derive(Clone)]
pub(crate) struct Inputs {
    pub(super) terraform: Source<Arc<TerraformInput>>,
    pub(crate) kubeconfig: Source<Kubeconfig>,
    /// The Secret that `kubeconfig` came from.
    pub(crate) secret: Option<KubeconfigSecret>,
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
            let cause = "is a pipe, and ssh reads its configuration for each connection";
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
            secret: None,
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
        if let Some(name) = options.secrets.first() {
            match KubeconfigSecret::read(name, &access(options)?, options.network.timeout()).await? {
                Some(secret) => return self.take_secret(name, secret),
                None if options.in_cluster => self.notes.push(format!(
                    "Secret {name} does not exist: falling back to the pod's service account (--in-cluster)."
                )),
                None => {
                    let remedy = "Check its name, or add --in-cluster to fall back. kopsan never creates it.";
                    return Err(Error::new(format!("Secret {name}"), "not found", remedy).with_kind(ErrorKind::NotFound));
                }
            }
        }
        if options.in_cluster {
            let (address, cas) = service_account()?;
            self.pod = Some(Entry::assumed("in-cluster", address, cas));
        }
        Ok(())
    }

    fn take_secret(&mut self, name: &SecretName, secret: KubeconfigSecret) -> Result<()> {
        let document = Document::from_bytes(Origin::Secret(name.clone()), secret.value()?)?;
        self.kubeconfig = Source::Read(Kubeconfig::new(vec![Arc::new(document)]));
        self.notes.extend(secret.owner().map(|owner| {
            format!("Warning: {owner} owns Secret {name}, and its controller may write the old value back.")
        }));
        self.secret = Some(secret);
        Ok(())
    }
}

/// What reaches the Secret: `--kubeconfig`, else the pod's service account, else as kubectl.
fn access(options: &Options) -> Result<Access> {
    let in_a_pod = options.in_cluster || std::env::var_os("KUBERNETES_SERVICE_HOST").is_some();
    let files = match &options.kubeconfig {
        Some(Input::File(file)) => vec![file.clone()],
        _ if in_a_pod && options.context.is_none() => return Ok(Access::ServiceAccount),
        _ => default_paths()?,
    };
    // Our own reading names the cause of a bad file, and the journal needs absolute paths.
    let read = Kubeconfig::read(&files.into_iter().map(Input::File).collect::<Vec<_>>())?;
    Ok(Access::Kubeconfig {
        files: read.files(),
        context: options.context.clone(),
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
