//! Puts the steps that have no command into words.

use crate::diagnose::Task;
use crate::resolve::{Api, Cluster};

pub(super) fn by_hand(cluster: &Cluster<'_>, task: &Task) -> String {
    let text = match task {
        Task::AlignSources => {
            "Point --terraform, --state, --kubeconfig, --profile and --region at the same cluster; \
             nothing is repaired until they agree"
        }
        Task::CheckClock => "Check this machine's clock",
        Task::ConfirmPlan => {
            "Do not apply unless that is intended; if it is, pass --allow lb-will-change"
        }
        Task::KeepAttachment => {
            "Do not apply. Attach the load balancer in one place only: in the autoscaling group as \
             kops renders it, or by aws_autoscaling_attachment with ignore_changes on the group"
        }
        Task::ChooseLoadBalancer => {
            "Delete the load balancer that is left over, or name the right one with --endpoint; \
             kopsan does not guess"
        }
        Task::NameEndpoint if cluster.endpoint.api == Api::NotFound => {
            "Check --region, --profile and --terraform, or name the API's address with --endpoint"
        }
        Task::NameEndpoint => {
            "Let kopsan read Terraform's state or AWS, or name the API's address with --endpoint"
        }
        Task::RefreshState => {
            "AWS is right: run terraform plan to see what Terraform would do about it"
        }
        Task::CheckControlPlane => {
            "Find out why kube-apiserver is not up: on a control plane node, read \
             journalctl -u kops-configuration and /var/log/kube-apiserver.log"
        }
        Task::RemoveStrayServer => {
            "Find the instance behind the load balancer that has the other CA, and replace it or \
             take it off the load balancer"
        }
        Task::ConnectFromVpc => "Connect from inside the VPC, or through a VPN or a jump host",
        Task::ConnectFromAllowedRange => {
            "Connect from one of those ranges, or add this machine's address to spec.kubernetesApiAccess"
        }
        Task::CheckNetwork => {
            "This is the network, not the certificate: check security groups, any VPN or proxy, \
             and that the control plane is up"
        }
        Task::ResolveInVpc => "Use a resolver of the VPC, since the name is in a private DNS zone",
        Task::CheckDnsController => {
            "Wait for the control plane to boot; if the address stays, read the log of \
             dns-controller on a control plane node"
        }
        Task::CheckDnsRecord => {
            "Check that the name has a DNS record, and that its zone is delegated"
        }
        Task::UpdateDnsRecord => {
            "Point that DNS record at the API's load balancer, before the older one goes"
        }
        Task::CreateAcmName => {
            "Point a DNS name that is on the ACM certificate at the load balancer, then give that \
             name to kopsan fix with --endpoint"
        }
        Task::RenewFrontCertificate => "Renew it where it was issued, such as ACM",
        Task::UseToken => {
            "Sign in with a token, or set spec.api.loadBalancer.class to Network: client \
             certificates need port 8443, which only an NLB has"
        }
        Task::ReplaceSecret => {
            "Replace that kubeconfig with a new one from kops export kubecfg --admin"
        }
        Task::RemoveSecretFromEntry(name) => {
            return format!(
                "Take the password or key out of server and tls-server-name in kubeconfig entry {name:?}"
            );
        }
        Task::PassState => "Pass --state, so that the stored certificate can be reissued",
        Task::RotateCa => {
            "Rotate the CA with kops, which replaces every node; kopsan cannot renew a CA"
        }
        Task::RenewLater => "Run kopsan fix in the certificate's last 30 days, when it renews it",
        Task::UpgradeKops => {
            "Upgrade to kops 1.36, the last that can migrate it, one minor version at a time: \
             render, apply and replace the control plane before the workers"
        }
        Task::UnblockPrepare => return super::groups::refusal(cluster),
        Task::CoverGroups(groups) => return super::groups::ways_round(cluster, groups),
        Task::EnterFolder => "Change to the folder that holds this cluster's kubernetes.tf",
        Task::EnterSource => {
            "kops's output here is a downloaded copy: change to the module's source, where kops wrote kubernetes.tf"
        }
        Task::PublishSource => {
            "Publish the module, come back here, point its source at the new version, and run init"
        }
        Task::ImportServers => {
            "Import the new servers into Terraform's state, as kops's Scaleway guide describes"
        }
        Task::CheckAgain => {
            "Check again after the apply: kops has to render once more to learn the address"
        }
        Task::RemoveHostsLine(file, number) => {
            return format!(
                "Remove line {number} of {}; kopsan never edits the hosts file",
                file.display()
            );
        }
    };
    text.to_owned()
}
