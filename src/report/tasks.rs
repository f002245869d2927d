//! Puts the steps that have no command into words.

use super::phase_evidence::evidence;
use crate::diagnose::Task;
use crate::model::Pause;
use crate::resolve::{Api, Cluster};
use crate::support::words::list;

const READ_LOGS: &str = "on a control plane node, read the log of nodeup with journalctl -u \
    kops-configuration, and that of the API server in /var/log/kube-apiserver.log";

pub(super) fn by_hand(cluster: &Cluster<'_>, task: &Task) -> String {
    let text = match task {
        Task::AlignSources => {
            "Point --terraform, --state, --kubeconfig, --profile and --region at the same cluster; \
             nothing is repaired until they agree"
        }
        Task::CheckClock => "Check this machine's clock",
        Task::ConfirmPlan => {
            "Do not apply this plan unless you intend that change. If you do, pass --allow lb-will-change"
        }
        Task::KeepAttachment => {
            "Do not apply. Attach the load balancer in one place only: in the autoscaling group as \
             kops renders it, or by aws_autoscaling_attachment with ignore_changes on the group"
        }
        Task::KeepVolumes => {
            "Do not apply. Take back the change that the plan marks as forcing the replacement, such as \
             encryptedVolume, kmsKeyID or a member's zone or name. If you are removing that member or will restore \
             etcd from a backup, pass --allow etcd-will-be-lost"
        }
        Task::PlanWhole => {
            "Do not apply. Plan again without -target, or target both the group's launch template and its \
             nodeupconfig object. If the plan had no -target, render again: a file that kops rendered was changed"
        }
        Task::ReachIpv4 => {
            "Upgrade to kops 1.37, which gives such workers only IPv6 addresses, or move their instance groups \
             to dual-stack subnets. Then render, prepare and apply, and replace the workers"
        }
        Task::ChooseLoadBalancer => {
            "Delete the load balancer that is left over, or name the right one with --endpoint; \
             kopsan does not guess"
        }
        Task::NameEndpoint
            if cluster.endpoint.api == Api::NotFound && cluster.endpoint.class.is_some() =>
        {
            "Check that --region, --profile and --terraform are this cluster's, or name the API's \
             address with --endpoint. If they are, the load balancer was deleted, and has to be made again"
        }
        Task::NameEndpoint if cluster.endpoint.api == Api::NotFound => {
            "Check --region, --profile and --terraform, or name the API's address with --endpoint"
        }
        Task::NameEndpoint => {
            "Let kopsan read Terraform's state or AWS, or name the API's address with --endpoint"
        }
        Task::RefreshState => {
            "Terraform's state is out of date. Run terraform plan to see what Terraform would do about it"
        }
        Task::FindMissingTargets => {
            return format!(
                "Find out why no control plane instance is registered: terraform plan shows whether its \
                 Auto Scaling group has lost the load balancer, and aws autoscaling \
                 describe-scaling-activities why that group launched none. If an instance \
                 runs and kube-apiserver does not, {READ_LOGS}"
            );
        }
        Task::UnblockLaunch => {
            "End the cause that AWS names: raise the quota, or change the group's machineType, image or \
             subnets with kops edit instancegroup, and render and apply. AWS then tries again by itself"
        }
        Task::CheckEtcd => {
            "Find out why etcd does not answer, which needs a majority of its members: on each control \
             plane node, read /var/log/etcd.log, and check that its volume is attached and not full. Replace no node until then"
        }
        Task::CheckKopsController => {
            "Find out why kops-controller does not answer: read kubectl -n kube-system logs \
             daemonset/kops-controller, and check that the security groups let the NLB reach port 3988 of the control plane"
        }
        Task::CheckWorkers => {
            "Find out what keeps these workers out: on one of them, read journalctl -u kops-configuration, \
             then journalctl -u kubelet; for a worker that has a Node, kubectl describe node gives the reason"
        }
        Task::CorrectPlugin(user) => {
            return format!(
                "In the exec of kubeconfig user {user:?}, set apiVersion to client.authentication.k8s.io/v1beta1. \
                 If kubectl then says that the plugin answers in another version, upgrade the plugin"
            );
        }
        Task::RenewLogin(user) => {
            return format!(
                "Get a new token for kubeconfig user {user:?} from whoever issued this one, or log in again. \
                 An admin of the cluster can also use kops export kubecfg --admin"
            );
        }
        Task::ChangeDnsZone => {
            "Set spec.dnsZone to a hosted zone that the cluster's name ends in, or leave DNS by setting \
             spec.topology.dns.type to None. Then render and apply, and run kopsan check again"
        }
        Task::CheckControlPlane => {
            return format!("Find out why kube-apiserver is not up: {READ_LOGS}");
        }
        Task::ReissueServerCertificate if cluster.profile.stores_certificate => {
            "Put a certificate that is made for a server into pki/issued/master of the state store, \
             or bring back the one that kops issued, then replace the control plane"
        }
        Task::ReissueServerCertificate => {
            "Replace each API node that serves this certificate, so that nodeup issues a new one, \
             and remove whatever put this one in its place"
        }
        Task::StartTunnel => {
            "Start the tunnel that this entry goes through, since nothing answers on that port of this machine"
        }
        Task::CheckAddress => {
            return format!(
                "Check that this address belongs to the cluster. If it does not, DNS is the cause: \
                 check the name's record, and that its zone is delegated. If it does, check the \
                 security groups and any VPN or proxy, and {READ_LOGS}"
            );
        }
        Task::CorrectDnsRecord(name) => {
            return format!(
                "Correct DNS for {name}: check that the domain is still registered, that its zone \
                 is delegated to the name servers of the zone that kops writes to, and that no \
                 wildcard or old record answers for the name"
            );
        }
        Task::RemoveStrayServer => {
            "Find the instance behind the load balancer that has the other CA, and replace it or \
             take it off the load balancer"
        }
        Task::FindServer => {
            "The kubeconfig has this cluster's CA, so it is the server that is wrong. Check that the address \
             is this cluster's, and that --profile, --region, --state and --terraform are. If they are, find out which \
             instance answers there, and where its certificate came from"
        }
        Task::ConnectFromVpc => "Connect from inside the VPC, or through a VPN or a jump host",
        Task::ConnectFromAllowedRange => {
            "Connect from one of those ranges, or add this machine's address to spec.kubernetesApiAccess"
        }
        Task::CheckNetwork if cluster.served.targets.is_some_and(<[_]>::is_empty) => {
            "AWS lists no instance behind the load balancer, so check the control plane's Auto \
             Scaling groups. The load balancer itself should still accept a connection, so also \
             check security groups, and any VPN or proxy"
        }
        Task::CheckNetwork => {
            "This is the network, not the certificate: check security groups, any VPN or proxy, \
             and that the control plane is up"
        }
        Task::ResolveInVpc => "Use a resolver of the VPC, since the name is in a private DNS zone",
        Task::CheckDnsController if cluster.served.chains.is_empty() => {
            return format!(
                "Wait for the control plane to start, since dns-controller runs there. If nothing \
                 changes, find out how far it got: {READ_LOGS}, then the log of dns-controller"
            );
        }
        Task::CheckDnsController => {
            "Find out why dns-controller does not publish the record: read kubectl -n kube-system \
             logs deployment/dns-controller (or external-dns, if the spec chooses that), and check \
             that it and kops-controller run, and that it may write to the DNS zone"
        }
        Task::CheckDnsRecord => {
            "Check that the name has a DNS record, and that its zone is delegated"
        }
        Task::UpdateDnsRecord => {
            "Point that DNS record at the API's load balancer before the older load balancer is deleted"
        }
        Task::CreateAcmName => {
            "Point a DNS name that is on the ACM certificate at the load balancer, then give that \
             name to kopsan fix with --endpoint"
        }
        Task::RenewFrontCertificate => {
            "Renew that certificate with the service that issued it, such as ACM"
        }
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
        Task::IdentifyEntry(name) => {
            return format!(
                "Find out which cluster kubeconfig entry {name:?} is for. Only if it is this one, set its server to https://{} and run kopsan fix",
                cluster.profile.public_name()
            );
        }
        Task::RepairNode(node) => {
            return format!(
                "Get {node} to answer, or leave it out by naming the other nodes with --node"
            );
        }
        Task::PassState => "Pass --state, so that the stored certificate can be reissued",
        Task::RotateCa => {
            "Rotate the CA with kops, which replaces every node; kopsan cannot renew a CA"
        }
        Task::RenewLater => {
            "Run kopsan fix in the certificate's last 30 days, since it renews no certificate earlier"
        }
        Task::UpgradeKops => return upgrade(cluster),
        Task::DowngradeKops => {
            "Use kops 1.36 for the next steps, since a later one cannot move a cluster off gossip"
        }
        Task::ChangeMachineType => {
            return format!(
                "With kops edit instancegroup, give the API's groups another machineType than {}, which an NLB cannot have as a target",
                list(&cluster.groups.untargetable_machine_types)
            );
        }
        Task::ReadPhase(phase) => {
            let unread = cluster
                .migration
                .iter()
                .map(|one| evidence(cluster, *phase, one.status(*phase)));
            return format!(
                "Let kopsan see the phase {phase}, and run it again: {}",
                list(unread)
            );
        }
        Task::KeepNlb => {
            "Do not apply this plan. Nodes may have been replaced since the NLB was made, so finish the migration"
        }
        Task::ResetTargetGroups => {
            "Do not apply this plan. Render in the folder that has kopsan's files of the migration, and run kopsan \
             prepare there; or first take those target groups off the groups with aws autoscaling detach-load-balancer-target-groups"
        }
        Task::KeepRules => {
            "Do not apply. Before kops 1.29 the render for an NLB drops those rules: run kopsan prepare \
             again, which keeps them, or upgrade kops before the migration"
        }
        Task::DeleteApiServerGroups(groups) => {
            return format!(
                "kops refuses an APIServer group with dns=none. Check that the control plane can take \
                 the whole load, then remove {} with kops delete instancegroup",
                list(groups)
            );
        }
        Task::MoveOtherClients => {
            "Move every other client that names the earlier load balancer to the NLB, which now \
             verifies by its own name; kopsan endpoint --kubectl prints the change. If a DNS record \
             has moved, give cached answers five minutes to expire"
        }
        Task::WatchForClients => {
            "Wait until every client has had time to run. One that was forgotten fails now; to bring \
             it back, run kopsan migrate --to switch and apply. After the next apply there is no \
             way back"
        }
        Task::ReplaceKarpenterNodes => {
            let groups = cluster
                .groups
                .karpenter_groups
                .as_deref()
                .unwrap_or_default();
            let of = if groups.is_empty() {
                String::new()
            } else {
                format!(" of {}", list(groups))
            };
            return format!(
                "Replace Karpenter's nodes{of} one at a time with kubectl delete node, and check that \
                 the new ones are Ready; kops takes them for up to date and passes over them"
            );
        }
        Task::DiscardPlan => {
            "Do not apply this plan, since it comes too early in the migration and would cut clients or workers off"
        }
        Task::KeepListener => {
            "Do not apply. Bring the listener back into the configuration, as kops renders it; if \
             nothing uses that port any more, pass --allow lb-will-detach"
        }
        Task::UnblockPrepare => return super::groups::refusal(cluster),
        Task::CoverGroups(groups) => return super::groups::workarounds(cluster, groups),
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

fn upgrade(cluster: &Cluster<'_>) -> String {
    let mut text =
        "Upgrade to kops 1.36, the last that can migrate this cluster. Go one minor version at a \
        time, and for each one take the next steps up to the rolling updates. Finish any \
        upgrade of Kubernetes before the migration's edit"
            .to_owned();
    let pauses = cluster.migration.iter().flat_map(|one| &one.pauses);
    text.extend(pauses.map(|pause| match pause {
        Pause::NlbReplaced => ". kops 1.29 replaces the NLB, so the API is down until the new one serves, and every kubeconfig needs its new name",
        Pause::TokenIssuer => ". With your own masterInternalName, kops 1.26 changes the issuer of service account tokens, and pods with older tokens are refused; first follow the staged way in kops's release notes",
        _ => "",
    }));
    text
}
