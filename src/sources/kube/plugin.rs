//! Runs a kubeconfig's exec credential plugin.
//!
//! The Kubernetes client would run it itself, but on the calling thread and with no time limit.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::process::Command;
use zeroize::Zeroizing;

use super::kuberc;
use crate::support::error::{Error, ErrorKind, Result};
use crate::support::interrupt::Cleanup;

pub(super) const TRY_KUBECTL: &str = "Check that kubectl works with this context.";
/// No message names the command or its arguments, or quotes its output: each may hold a secret.
const SUBJECT: &str = "the kubeconfig's exec plugin";
const MAX_OUTPUT: u64 = 1 << 20;

#[derive(Deserialize)]
struct ExecCredential {
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
}

/// Replaces the user's plugin, if there is one, with the credentials that it prints.
pub(super) async fn log_in(user: &mut AuthInfo, timeout: Duration) -> Result<()> {
    if let Some(provider) = &user.auth_provider
        && provider.config.contains_key("cmd-path")
    {
        let cause = "it names a command, which kubectl has not run since 1.26";
        return Err(Error::new(
            "the kubeconfig's auth-provider",
            cause,
            "Use an exec plugin.",
        ));
    }
    let Some(plugin) = user.exec.take() else {
        return Ok(());
    };
    // kubectl does not run a plugin for a user who has any other credentials.
    let has_certificate = (user.client_certificate.is_some()
        || user.client_certificate_data.is_some())
        && (user.client_key.is_some() || user.client_key_data.is_some());
    if has_certificate
        || user.token.is_some()
        || user.token_file.is_some()
        || user.username.is_some()
    {
        return Ok(());
    }
    let program = kuberc::allowed_program(plugin.command.as_deref().unwrap_or_default())?;
    let start = Instant::now();
    let result = tokio::time::timeout(timeout, run(&program, &plugin))
        .await
        .unwrap_or_else(|_| {
            let cause = format!(
                "it was stopped after {}",
                humantime::format_duration(timeout)
            );
            let remedy = "Log in with kubectl first, or allow more time with --timeout.";
            Err(Error::new(SUBJECT, cause, remedy).with_kind(ErrorKind::TimedOut))
        });
    let outcome = result.as_ref().map_or_else(|error| &*error.cause, |_| "ok");
    tracing::info!(result = outcome, elapsed = ?start.elapsed(), "exec plugin");
    let status = result?;
    user.token = status.token.map(Into::into);
    if let Some((certificate, key)) = status.client_certificate_data.zip(status.client_key_data) {
        user.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
        user.client_key_data = Some(BASE64_STANDARD.encode(Zeroizing::new(key)).into());
    }
    Ok(())
}

/// Dropping this future kills the plugin, and so does a signal.
async fn run(program: &Path, plugin: &ExecConfig) -> Result<Status> {
    let failed =
        |cause: String| Error::new(SUBJECT, cause, TRY_KUBECTL).with_kind(ErrorKind::Denied);
    let unrunnable = |error: io::Error| failed(format!("it cannot be run: {error}"));
    let is_interactive =
        plugin.interactive_mode != Some(ExecInteractiveMode::Never) && io::stdin().is_terminal();
    let (mut child, kill) = Cleanup::with(|| {
        let child = command(program, plugin, is_interactive).spawn()?;
        let id = child.id();
        Ok((child, move || kill(id)))
    })
    .map_err(unrunnable)?;
    let mut output = Zeroizing::new(Vec::with_capacity(32 << 10));
    if let Some(stdout) = child.stdout.take() {
        stdout
            .take(MAX_OUTPUT)
            .read_to_end(&mut output)
            .await
            .map_err(unrunnable)?;
    }
    let status = child.wait().await.map_err(unrunnable)?;
    kill.cancel();
    if !status.success() {
        return Err(failed(format!("it ended with {status}")));
    }
    match serde_saphyr::from_slice(&output) {
        Ok(ExecCredential { status }) => Ok(status),
        Err(_) => Err(failed("it printed no ExecCredential".to_owned())),
    }
}

fn command(program: &Path, plugin: &ExecConfig, is_interactive: bool) -> Command {
    let mut info = json!({
        "apiVersion": plugin.api_version,
        "kind": "ExecCredential",
        "spec": {"interactive": is_interactive},
    });
    if plugin.provide_cluster_info {
        info["spec"]["cluster"] = json!(plugin.cluster);
    }
    let variables = plugin.env.iter().flatten();
    let mut command = Command::new(program);
    command
        .args(plugin.args.iter().flatten())
        .envs(variables.filter_map(|one| one.get("name").zip(one.get("value"))))
        .env("KUBERNETES_EXEC_INFO", info.to_string())
        .stdout(Stdio::piped())
        .kill_on_drop(true);
    if !is_interactive {
        command.stdin(Stdio::null()).stderr(Stdio::null());
        // In a process group of its own, the plugin can be killed with all that it starts. Only the foreground group may ask questions.
        #[cfg(unix)]
        command.process_group(0);
    }
    command
}

#[cfg(unix)]
fn kill(id: Option<u32>) {
    use rustix::process::{Pid, Signal, kill_process, kill_process_group};
    if let Some(pid) = id.and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
        let _ = kill_process_group(pid, Signal::KILL).or_else(|_| kill_process(pid, Signal::KILL));
    }
}

/// `kill_on_drop` does it.
#[cfg(not(unix))]
fn kill(_id: Option<u32>) {}
