//! The system's `ssh`, so that the user's configuration, bastions and host key checks apply.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::sync::Mutex;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use super::NodeTarget;
use crate::error::{Error, Result};
use crate::model::Host;
use crate::pki::Certificate;
use crate::probe::{Stream, served_chain};

/// The script goes to stdin. This is all that the login shell, whichever it is, gets to parse.
const AS_ROOT: &str =
    r#"sh -c 'if [ "$(id -u)" = 0 ]; then exec sh -s; else exec sudo -n sh -s; fi'"#;

pub(super) struct Ssh<'a> {
    target: &'a NodeTarget,
    config: Option<&'a Path>,
    connect_timeout: Duration,
}

impl<'a> Ssh<'a> {
    pub(super) fn new(
        target: &'a NodeTarget,
        config: Option<&'a Path>,
        connect_timeout: Duration,
    ) -> Self {
        Self { target, config, connect_timeout }
    }

    pub(super) async fn run(&self, script: &str, limit: Duration) -> Result<String> {
        let mut child =
            self.spawn(&[], &[AS_ROOT]).map_err(|error| self.failed(&error.to_string()))?;
        let talk = async {
            if let Some(mut stdin) = child.stdin.take() {
                // If ssh is already gone, what it printed says why.
                let _ = stdin.write_all(script.as_bytes()).await;
            }
            let (output, said) = tokio::join!(read(child.stdout.take()), read(child.stderr.take()));
            match child.wait().await {
                Ok(status) if status.success() => Ok(output),
                Ok(status) if said.trim().is_empty() => {
                    Err(self.failed(&format!("ssh ended with {status}")))
                }
                Ok(_) => Err(self.failed(&said)),
                Err(error) => Err(self.failed(&error.to_string())),
            }
        };
        tokio::time::timeout(limit, talk).await.map_err(|_| self.failed("ssh timed out"))?
    }

    /// Shakes hands with the node's loopback through `ssh -W`.
    pub(super) async fn served(&self, port: u16, limit: Duration) -> Result<Certificate> {
        let children = Mutex::new(Vec::new());
        let open = || async {
            let mut child = self.spawn(&["-W", &format!("127.0.0.1:{port}")], &[])?;
            let pipes = child.stdout.take().zip(child.stdin.take());
            children.lock().map_err(|_| io::ErrorKind::Other)?.push(child);
            let (output, input) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
            Ok(Box::new(tokio::io::join(output, input)) as Stream)
        };
        let loopback = Host::from(std::net::IpAddr::from([127, 0, 0, 1]));
        let cause = match tokio::time::timeout(limit, served_chain(open, &loopback)).await {
            Ok(Ok(chain)) => return Ok(chain.leaf),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "timed out".to_owned(),
        };
        let mut last = children.into_inner().unwrap_or_default().pop();
        let stderr = read(last.as_mut().and_then(|child| child.stderr.take()));
        let said =
            tokio::time::timeout(Duration::from_millis(500), stderr).await.unwrap_or_default();
        Err(self.failed(&format!("no TLS handshake with its port {port}: {cause}\n{said}")))
    }

    fn spawn(&self, options: &[&str], remote: &[&str]) -> io::Result<Child> {
        let mut command = Command::new("ssh");
        if let Some(config) = self.config {
            command.arg("-F").arg(config);
        }
        let seconds = self.connect_timeout.as_secs().max(1);
        command
            .args(["-T", "-a", "-x", "-o", "BatchMode=yes", "-o", "ClearAllForwardings=yes"])
            .args(["-o", "RemoteCommand=none", "-o", &format!("ConnectTimeout={seconds}")])
            .args(options)
            .args(["--", &self.target.0])
            .args(remote)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .map_err(|error| io::Error::new(error.kind(), format!("ssh cannot be run: {error}")))
    }

    fn failed(&self, said: &str) -> Error {
        let lines: Vec<_> = said.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        let cause = lines[lines.len().saturating_sub(3)..].join("; ");
        let remedy = format!(
            "Put that right and run again. `ssh {} sudo -n true` must work without a question.",
            self.target
        );
        Error::new(self.target, cause, remedy)
    }
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> String {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        let _ = pipe.take(1 << 20).read_to_end(&mut bytes).await;
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
