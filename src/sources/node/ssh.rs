//! The system's `ssh`, so that the user's configuration, bastions and host key checks apply.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::sync::Mutex;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::model::{Host, NodeTarget};
use crate::pki::Certificate;
use crate::sources::probe::{Stream, served_chain};
use crate::support::error::{Error, ErrorKind, Result};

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
        Self {
            target,
            config,
            connect_timeout,
        }
    }

    pub(super) async fn run(&self, script: &str, limit: Duration) -> Result<String> {
        let mut child = self
            .spawn(&[], &[AS_ROOT])
            .map_err(|error| self.failed(&error.to_string()))?;
        let talk = async {
            if let Some(mut stdin) = child.stdin.take() {
                // If ssh is already gone, what it printed says why.
                let _ = stdin.write_all(script.as_bytes()).await;
            }
            let stderr = Stderr::of(&mut child);
            let (output, status) = tokio::join!(read(child.stdout.take()), child.wait());
            match status {
                Ok(status) if status.success() => Ok(output),
                Ok(status) => Err(self.failed(
                    &stderr
                        .last_lines_or(format!("ssh ended with {status}"))
                        .await,
                )),
                Err(error) => Err(self.failed(&error.to_string())),
            }
        };
        tokio::time::timeout(limit, talk)
            .await
            .map_err(|_| self.failed("ssh timed out").with_kind(ErrorKind::TimedOut))?
    }

    /// Connects with TLS to the node's loopback through `ssh -W`.
    pub(super) async fn served(&self, port: u16, limit: Duration) -> Result<Certificate> {
        let children = Mutex::new(Vec::new());
        let open = || async {
            let mut child = self.spawn(&["-W", &format!("127.0.0.1:{port}")], &[])?;
            let pipes = child.stdout.take().zip(child.stdin.take());
            children
                .lock()
                .map_err(|_| io::ErrorKind::Other)?
                .push(child);
            let (output, input) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
            Ok(Box::new(tokio::io::join(output, input)) as Stream)
        };
        let loopback = Host::from(std::net::IpAddr::from([127, 0, 0, 1]));
        let cause = match tokio::time::timeout(limit, served_chain(open, &loopback)).await {
            Ok(Ok(chain)) => return Ok(chain.leaf),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "timed out".to_owned(),
        };
        let cause = match children.into_inner().unwrap_or_default().last_mut() {
            Some(child) => Stderr::of(child).last_lines_or(cause).await,
            None => cause,
        };
        Err(self.failed(&format!(
            "there was no TLS handshake with its port {port}: {cause}"
        )))
    }

    fn spawn(&self, options: &[&str], remote: &[&str]) -> io::Result<Child> {
        let mut command = Command::new("ssh");
        if let Some(config) = self.config {
            command.arg("-F").arg(config);
        }
        let seconds = self.connect_timeout.as_secs().max(1);
        command
            .args([
                "-T",
                "-a",
                "-x",
                "-o",
                "BatchMode=yes",
                "-o",
                "ClearAllForwardings=yes",
            ])
            .args([
                "-o",
                "RemoteCommand=none",
                "-o",
                &format!("ConnectTimeout={seconds}"),
            ])
            .args(options)
            .args(["--", self.target.as_str()])
            .args(remote)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .map_err(|error| io::Error::new(error.kind(), format!("ssh cannot be run: {error}")))
    }

    fn failed(&self, cause: &str) -> Error {
        let remedy = format!(
            "Correct that and run again. `ssh {} sudo -n true` must work without a question.",
            self.target
        );
        Error::new(self.target, cause, remedy).with_kind(ErrorKind::Unavailable)
    }
}

/// ssh's stderr, read in the background. Nobody waits for its end, since a `ControlPersist`
/// master or a `ProxyCommand` may keep it open long after ssh has gone.
struct Stderr(UnboundedReceiver<String>);

impl Stderr {
    fn of(child: &mut Child) -> Self {
        let (sender, receiver) = unbounded_channel();
        if let Some(stderr) = child.stderr.take() {
            tokio::spawn(async move {
                let mut lines = BufReader::new(stderr.take(1 << 20)).lines();
                while let Ok(Some(line)) = lines.next_line().await {
                    let _ = sender.send(line);
                }
            });
        }
        Self(receiver)
    }

    async fn last_lines_or(mut self, otherwise: String) -> String {
        let mut lines = Vec::new();
        while let Ok(Some(line)) =
            tokio::time::timeout(Duration::from_millis(300), self.0.recv()).await
        {
            lines.extend(Some(line.trim().to_owned()).filter(|line| !line.is_empty()));
        }
        if lines.is_empty() {
            otherwise
        } else {
            lines[lines.len().saturating_sub(3)..].join("; ")
        }
    }
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> String {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        let _ = pipe.take(1 << 20).read_to_end(&mut bytes).await;
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
