//! Turns options back into kopsan's own command line.

use std::path::Path;
use std::time::Duration;

use crate::model::{ClusterName, Command, Options, Via};

/// `None` if an input came through a pipe, which a printed command would not have.
pub(super) fn kopsan(cluster: &ClusterName, verb: &str, options: &Options) -> Option<Command> {
    if options
        .inputs()
        .any(|input| options.streams.contains(input))
    {
        return None;
    }
    let mut command = Command::new("kopsan").arg(verb);
    if options.all || options.cluster.is_some() {
        command = command.arg(cluster);
    }
    command = command.flag("--terraform", &options.terraform);
    command = match &options.pull_state {
        Some(Some(program)) => command.attached("--pull-state", program),
        Some(None) => command.arg("--pull-state"),
        None => command,
    };
    command = command
        .flag("--state", &options.state)
        .flag("--kubeconfig", &options.kubeconfig)
        .flag("--context", &options.context)
        .flag("--kubeconfig-secret", &options.secrets)
        .flag("--secret-key", &options.secret_key)
        .arg_if(options.in_cluster, "--in-cluster")
        .flag("--endpoint", &options.endpoint)
        .flag("--ca-cert", &options.ca_cert)
        .flag("--ca-key", &options.ca_key)
        .flag("--region", &options.region)
        .flag("--profile", &options.profile)
        .arg_if(options.offline, "--offline")
        .arg_if(options.no_aws && !options.offline, "--no-aws")
        .arg_if(options.login, "--login")
        .arg_if(options.no_api, "--no-api")
        .flag("--san", &options.sans)
        .arg_if(options.no_tls_server_name, "--no-tls-server-name");
    let network = &options.network;
    let hosts_file = network.hosts_file.as_deref().map(Path::display);
    command = command
        .flag("--timeout", network.timeout.map(as_typed))
        .flag(
            "--dns-server",
            network.dns_server.filter(|_| !network.inherits_dns_server),
        )
        .flag(
            "--hosts-file",
            hosts_file.filter(|_| !network.inherits_hosts_file),
        );
    if let Some(via) = options.via {
        command = command
            .flag("--via", [via.name()])
            .flag(
                "--pod-image",
                options.pod_image.iter().filter(|_| via == Via::Pod),
            )
            .flag("--node", &options.nodes)
            .flag(
                "--ssh-config",
                options.ssh_config.as_deref().map(Path::display),
            )
            .arg_if(options.allow_restart, "--allow-restart");
    }
    Some(command)
}

/// A duration as one word, such as `20s` or `1m30s`.
fn as_typed(duration: Duration) -> String {
    humantime::format_duration(duration)
        .to_string()
        .replace(' ', "")
}
