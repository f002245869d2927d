//! Runs a shell script on an instance with SSM Run Command.

use std::time::{Duration, Instant};

use aws_sdk_ssm::Client;
use aws_sdk_ssm::types::CommandInvocationStatus as Status;

use super::Aws;
use super::failure::patiently;
use crate::error::{Error, Result};

/// The least that SSM accepts for a command's delivery.
const SHORTEST_DELIVERY: u64 = 30;

impl Aws {
    /// Returns the script's output. A command that has not ended within `limit` is cancelled.
    pub(crate) async fn run_command(
        &self,
        region: &str,
        instance: &str,
        script: &str,
        limit: Duration,
    ) -> Result<String> {
        let client = Client::new(&self.config(Some(region)).await);
        let seconds = limit.as_secs().clamp(SHORTEST_DELIVERY, 3600);
        let send = || {
            client
                .send_command()
                .document_name("AWS-RunShellScript")
                .comment("kopsan")
                .instance_ids(instance)
                .timeout_seconds(seconds as i32)
                .parameters("commands", vec![script.to_owned()])
                .parameters("executionTimeout", vec![seconds.to_string()])
                .send()
        };
        let agent = "Check that its SSM agent is online: aws ssm describe-instance-information.";
        let sent = patiently(send)
            .await
            .map_err(|failure| match failure.code.as_str() {
                "InvalidInstanceId" => {
                    Error::new(instance, "SSM does not manage this instance", agent)
                }
                _ => failure.explain(instance, "ssm:SendCommand"),
            })?;
        let id = sent
            .command
            .and_then(|command| command.command_id)
            .unwrap_or_default();

        let deadline = Instant::now() + limit;
        let mut pause = Duration::from_millis(100);
        while Instant::now() < deadline {
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_secs(1));
            let ask = || {
                client
                    .get_command_invocation()
                    .command_id(&id)
                    .instance_id(instance)
                    .send()
            };
            let run = match patiently(ask).await {
                Ok(run) => run,
                // The invocation appears some time after the command is accepted.
                Err(failure) if failure.code == "InvocationDoesNotExist" => continue,
                Err(failure) => return Err(failure.explain(instance, "ssm:GetCommandInvocation")),
            };
            match run.status() {
                Some(Status::Success) => {
                    return Ok(run.standard_output_content.unwrap_or_default());
                }
                Some(status @ (Status::Failed | Status::TimedOut | Status::Cancelled)) => {
                    let said = run.standard_error_content().unwrap_or_default().trim();
                    let cause = format!("SSM command {id} ended as {status}: {said}");
                    return Err(Error::new(
                        instance,
                        cause,
                        "Put that right on the node and run again.",
                    ));
                }
                _ => {}
            }
        }
        // Otherwise it might still run after we have reported that it did not.
        let _ = client.cancel_command().command_id(&id).send().await;
        let cause = format!(
            "SSM command {id} timed out after {}",
            humantime::format_duration(limit)
        );
        Err(Error::new(
            instance,
            cause,
            format!("{agent} --timeout allows more time."),
        ))
    }
}
