//! Runs a shell script on an instance with SSM Run Command.

use std::time::{Duration, Instant};

use aws_sdk_ssm::Client;
use aws_sdk_ssm::config::Builder;
use aws_sdk_ssm::config::retry::RetryConfig;
use aws_sdk_ssm::operation::get_command_invocation::GetCommandInvocationOutput as Invocation;
use aws_sdk_ssm::types::CommandInvocationStatus as Status;

use super::failure::AwsFailure;
use super::request_log::RequestLog;
use super::session::Aws;
use crate::model::ClusterName;
use crate::support::error::{Error, ErrorKind, Result};

/// The least that SSM accepts for a command's delivery.
const SHORTEST_DELIVERY: u64 = 30;
const CHECK_THE_AGENT: &str =
    "Check that its SSM agent is online: aws ssm describe-instance-information.";

impl Aws {
    /// Returns the script's output. A command whose end is not seen within `limit` is cancelled.
    ///
    /// The error is [`ErrorKind::NotFound`] if SSM does not manage the instance.
    pub(crate) async fn run_command(
        &self,
        region: &str,
        instance: &str,
        script: &str,
        limit: Duration,
    ) -> Result<String> {
        let config = Builder::from(&self.logged_in(Some(region)).await);
        let client = Client::from_conf(config.interceptor(RequestLog).build());
        let seconds = limit.as_secs().clamp(SHORTEST_DELIVERY, 3600);
        let request = client
            .send_command()
            .document_name("AWS-RunShellScript")
            .comment("kopsan")
            .instance_ids(instance)
            .timeout_seconds(seconds as i32)
            .parameters("commands", vec![script.to_owned()])
            .parameters("executionTimeout", vec![seconds.to_string()])
            // A command whose answer was lost may run, and would then run twice.
            .customize()
            .config_override(Builder::new().retry_config(RetryConfig::disabled()));
        let sent = match Box::pin(request.send()).await.map_err(AwsFailure::from) {
            Ok(sent) => sent,
            Err(failure) if failure.code == "InvalidInstanceId" => {
                let remedy = unmanaged_remedy(region, None);
                return Err(
                    Error::new(instance, "SSM does not manage this instance", remedy)
                        .with_kind(ErrorKind::NotFound),
                );
            }
            Err(failure) => return Err(failure.explain(instance, "ssm:SendCommand")),
        };
        let id = sent
            .command
            .and_then(|command| command.command_id)
            .unwrap_or_default();
        match Box::pin(wait_for_end(&client, &id, instance, limit)).await {
            Ok(invocation) => output(invocation, &id, instance),
            Err(error) => {
                // Otherwise it might still run long after the failure was reported.
                let _ = Box::pin(client.cancel_command().command_id(&id).send()).await;
                Err(error)
            }
        }
    }
}

/// How to let SSM manage the control plane, which kops's default IAM role does not.
pub(crate) fn unmanaged_remedy(region: &str, cluster: Option<&ClusterName>) -> String {
    let partition = match region {
        _ if region.starts_with("cn-") => "aws-cn",
        _ if region.starts_with("us-gov-") => "aws-us-gov",
        _ if region.starts_with("eusc-") => "aws-eusc",
        _ => "aws",
    };
    let role = cluster
        .map(|name| format!(", masters.{name},"))
        .unwrap_or_default();
    format!(
        "The IAM role that kops gives the control plane{role} does not allow SSM by default. \
         Under `spec:` in the cluster spec, add \
         `externalPolicies: {{master: [\"arn:{partition}:iam::aws:policy/AmazonSSMManagedInstanceCore\"]}}`, \
         then render and apply; or use --via ssh. If the role has that policy, check that the \
         instance is running and its SSM agent is online: \
         aws ssm describe-instance-information --region {region}"
    )
}

async fn wait_for_end(
    client: &Client,
    id: &str,
    instance: &str,
    limit: Duration,
) -> Result<Invocation> {
    let deadline = Instant::now() + limit;
    let mut pause = Duration::from_millis(100);
    while Instant::now() < deadline {
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(Duration::from_secs(1));
        let request = client
            .get_command_invocation()
            .command_id(id)
            .instance_id(instance);
        match request.send().await.map_err(AwsFailure::from) {
            Ok(invocation) => {
                if let Some(
                    Status::Success | Status::Failed | Status::TimedOut | Status::Cancelled,
                ) = invocation.status()
                {
                    return Ok(invocation);
                }
            }
            // Run Command is eventually consistent: the invocation appears after the command.
            Err(failure)
                if matches!(
                    &*failure.code,
                    "InvocationDoesNotExist" | "InvalidPluginName"
                ) => {}
            Err(failure) => {
                let error = failure.explain(instance, "ssm:GetCommandInvocation");
                if !error.is_transient() {
                    return Err(error);
                }
            }
        }
    }
    let cause = format!(
        "SSM command {id} timed out after {}",
        humantime::format_duration(limit)
    );
    let remedy = format!("{CHECK_THE_AGENT} You can allow more time with --timeout.");
    Err(Error::new(instance, cause, remedy).with_kind(ErrorKind::TimedOut))
}

fn output(invocation: Invocation, id: &str, instance: &str) -> Result<String> {
    if invocation.status() == Some(&Status::Success) {
        return Ok(invocation.standard_output_content.unwrap_or_default());
    }
    // Only the details tell a script that failed from one that never ran.
    let details = invocation
        .status_details()
        .or(invocation.status().map(Status::as_str))
        .unwrap_or_default();
    let (kind, remedy) = match details.replace(' ', "").as_str() {
        "Undeliverable" | "Terminated" | "DeliveryTimedOut" => (
            ErrorKind::Unavailable,
            format!("The command never ran. {CHECK_THE_AGENT}"),
        ),
        "ExecutionTimedOut" | "TimedOut" => (
            ErrorKind::TimedOut,
            "Allow more time with --timeout.".to_owned(),
        ),
        "Cancelled" => (
            ErrorKind::Unavailable,
            "Find out who cancelled it, and run again.".to_owned(),
        ),
        _ => (
            ErrorKind::Invalid,
            "Correct that on the node and run again.".to_owned(),
        ),
    };
    let cause = match invocation
        .standard_error_content()
        .unwrap_or_default()
        .trim()
    {
        "" => format!("SSM command {id} ended as {details}"),
        stderr => format!("SSM command {id} ended as {details}: {stderr}"),
    };
    Err(Error::new(instance, cause, remedy).with_kind(kind))
}
