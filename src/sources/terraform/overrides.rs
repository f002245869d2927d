//! Writes the text of the two files, as `terraform fmt` would leave it.
//!
//! `--check` goes by a digest of the inputs, so a change to this text leaves written files current.
//! Text from the render goes only into quoted strings: never a comment,
//! nor a here-document, whose value would change with the file's line ends.

use std::fmt::Write;
use std::sync::Arc;

use super::classic::{ClassicOverrides, Override, without_target_groups};
use super::dropped::waiting_for_nlb;
use super::hcl_text::{block, escaped, indented, resource_block, string};
use super::output::KopsOutput;
use super::prepared_files::sealed;
use super::resource::Form;
use crate::kops::user_data::GUNZIP;
use crate::kops::{
    ADDITIONAL_IPS, API_SERVER_IPS, Attribute, CONTROLLER_PORT, Computed, PrivateAddresses,
    Replacement, ResourceOverride, SecondRender,
};
use crate::model::prepared_files::{FORMAT, GIVEN_UP_MARK, MARK};
use crate::model::{ClassicStage, ClusterName, HTTPS_PORT, PreparedFiles};
use crate::support::digest::Digest;
use crate::support::words::list;

const HEADER: &str = r#"# kopsan.tf and kopsan_override.tf give nodes the API load balancer's addresses during the apply,
# where a second `kops update cluster` would put them. Commit both, and do not edit them.
# If a plan says "kops's output has changed" or "Missing resource to override", run
# `kopsan prepare` again. `kopsan prepare --remove` deletes them.
"#;

/// What `fix` finds in the middle of an apply, although it has done its part.
const EXPECTED_FINDINGS: &str = "endpoint-unreachable,cert-not-served,san-missing";

/// The content of the two files of `prepare`.
#[derive(Clone, Debug)]
pub(crate) struct Overrides {
    pub(crate) cluster: ClusterName,
    pub(crate) output: Arc<KopsOutput>,
    pub(crate) load_balancer: String,
    pub(crate) second_render: SecondRender,
    /// The hosted zone, where only AWS can say whether it is private and so whether kops adds the
    /// name at all.
    pub(crate) zone: Option<String>,
    /// The state store, where the certificate is kept there.
    pub(crate) store: Option<String>,
    pub(crate) resources: Vec<ResourceOverride>,
    /// `None` unless the render has an NLB, and the user's own files have no Classic load balancer in its place.
    pub(crate) classic: Option<ClassicOverrides>,
    /// The render is Classic again, after `keep`.
    pub(crate) gives_up_nlb: bool,
    pub(crate) api: ApiOutputs,
}

/// What Terraform's providers need to reach the API, beyond the load balancer's name.
#[derive(Clone, Debug)]
pub(crate) struct ApiOutputs {
    /// The listener that passes TLS through to the API servers, if there is one.
    pub(crate) port: Option<u16>,
    /// Port 443 of the load balancer has an ACM certificate for this name.
    pub(crate) acm_name: Option<String>,
    /// A name that every API server's certificate has.
    pub(crate) server_name: String,
    /// Empty where the render has no node configuration.
    pub(crate) cas: String,
}

impl Overrides {
    /// `kopsan.tf` and `kopsan_override.tf`.
    pub(crate) fn text(&self) -> [String; 2] {
        let record = self.record();
        let text = |blocks: Vec<String>| {
            format!(
                "{MARK}{FORMAT}.\n{HEADER}{record}\n{}\n",
                blocks.join("\n\n")
            )
        };
        sealed(
            [main_blocks(self), override_blocks(self)].map(text),
            &self.inputs(),
        )
    }

    /// Whether the files were made for this render and this stage, and not changed since.
    pub(crate) fn are_in(&self, files: &PreparedFiles) -> bool {
        let Some(older) = files.sound_older_overrides() else {
            return files.are_sealed_with(&self.inputs());
        };
        // Format 1 guarded some of the user's own files too.
        let mut checksums = self.output.unguarded.clone();
        checksums.retain(|name, _| older.contains(&path(name)));
        checksums.extend(self.output.guarded.clone());
        let held = || older.lines().filter(|line| line.contains("filesha256("));
        let is_held = |(name, sums): (&String, &Vec<Digest>)| {
            held().any(|line| {
                line.contains(&path(name)) && sums.iter().all(|sum| line.contains(&sum.to_string()))
            })
        };
        files.classic_stage().map(|(stage, _)| stage) == self.stage()
            && held().count() == checksums.len()
            && checksums.iter().all(is_held)
    }

    pub(crate) fn stage(&self) -> Option<ClassicStage> {
        self.classic.as_ref()?.stage
    }

    fn record(&self) -> String {
        let stage = self.classic.as_ref().and_then(ClassicOverrides::record);
        let given_up = self.gives_up_nlb.then(|| format!("{GIVEN_UP_MARK}\n"));
        stage.or(given_up).unwrap_or_default()
    }

    /// What is overridden for the sake of a migration.
    fn of_migration(&self) -> Vec<Override> {
        let mut all = Vec::from_iter(self.classic.iter().flat_map(|one| one.overrides.clone()));
        if self.gives_up_nlb {
            all.extend(without_target_groups(&self.output));
        }
        let may_end_gossip = self.cluster.is_gossip() && self.stage() <= Some(ClassicStage::Keep);
        if may_end_gossip && self.second_render.private.is_some() {
            all.extend(waiting_for_nlb(&self.output));
        }
        all
    }

    /// kops's files, the stage, and what the user's own files leave to `prepare`.
    fn inputs(&self) -> Digest {
        let files = self.output.guarded.iter();
        let files = files.map(|(name, sums)| format!("{name} {}", list(sums)));
        let covered = self.resources.iter().map(|one| one.resource.clone());
        let stub = self.classic.iter().map(|one| one.resource.clone());
        let classic = stub.chain(self.of_migration().into_iter().map(|one| one.0));
        Digest::of(list(
            files.chain(covered).chain(classic).chain([self.record()]),
        ))
    }

    /// The call that reads a resource's file, and how that becomes its attribute.
    fn source(&self, resource: &str) -> (String, Form) {
        let data = self.output.data_of(resource);
        let (name, form) = data.map_or(("", Form::Plain), |data| (&data.name, data.form));
        (format!("file({})", path(name)), form)
    }
}

fn main_blocks(overrides: &Overrides) -> Vec<String> {
    let balancer = &overrides.load_balancer;
    // Conditions came with 1.2, and terraform_data with 1.4.
    let oldest = if overrides.store.is_some() { 4 } else { 2 };
    let mut blocks = vec![format!(
        "terraform {{\n  required_version = \">= 1.{oldest}\"\n}}"
    )];
    if let Some(zone) = &overrides.zone {
        blocks.push(format!(
            "# This kops adds the name only if the zone is private.\n\
            data \"aws_route53_zone\" \"kopsan\" {{\n  zone_id = {}\n}}",
            string(zone)
        ));
    }
    if let Some(private) = &overrides.second_render.private {
        let count = private.interfaces;
        // A plan that changes nothing, such as that of `import`, only warns of the postcondition.
        blocks.push(format!(
            r#"data "aws_network_interfaces" "kopsan" {{
  filter {{
    name   = "description"
    values = ["ELB ${{{balancer}.arn_suffix}}"]
  }}
  lifecycle {{
    postcondition {{
      condition     = length(self.ids) == {count}
      error_message = "The API load balancer does not have one network interface in each subnet yet. Apply again."
    }}
  }}
}}

data "aws_network_interface" "kopsan" {{
  count = {count}
  id    = element(sort(data.aws_network_interfaces.kopsan.ids), count.index)
}}"#
        ));
    }
    let mut locals = match &overrides.store {
        Some(store) => {
            blocks.push(certificate_step(overrides, store));
            Vec::new()
        }
        None if overrides.resources.is_empty() => Vec::new(),
        None => address_locals(overrides),
    };
    blocks.extend(overrides.classic.iter().flat_map(|one| one.blocks.clone()));
    for one in overrides
        .resources
        .iter()
        .filter(|one| one.attribute == Attribute::Content)
    {
        let value = edited(overrides.source(&one.resource).0, &one.replacements);
        locals.push(format!("{} = {value}", content_local(&one.resource)));
    }
    locals.push("# kopsan_override.tf replaces this.\nkopsan_is_current = false".to_owned());
    blocks.push(block("locals", &locals.join("\n\n")));
    // A null output is not stored, so it never shows in a plan.
    blocks.push(
        r#"output "kopsan_guard" {
  value = null
  precondition {
    condition     = local.kopsan_is_current
    error_message = "kops's output has changed. Run kopsan prepare again."
  }
}"#
        .to_owned(),
    );
    blocks.extend(outputs(overrides));
    blocks
}

/// The outputs stay on a Classic load balancer while DNS does, and so are known in the plan that makes the NLB.
fn outputs(overrides: &Overrides) -> Vec<String> {
    let api = &overrides.api;
    let classic = overrides
        .classic
        .as_ref()
        .filter(|one| one.stage == Some(ClassicStage::Keep));
    let (host, port) = match classic.and_then(ClassicOverrides::dns_name) {
        Some(host) => (host, api.port.filter(|port| *port == HTTPS_PORT)),
        None => (format!("{}.dns_name", overrides.load_balancer), api.port),
    };
    let suffix = port
        .filter(|port| *port != HTTPS_PORT)
        .map(|port| format!(":{port}"));
    let server = format!("\"https://${{{host}}}{}\"", suffix.unwrap_or_default());
    // Where the load balancer answers with its own certificate, the system's CAs verify that.
    let (name, cas) = match (port, &api.acm_name) {
        (None, Some(name)) => (name, "null".to_owned()),
        _ => (&api.server_name, string(&api.cas)),
    };
    // The kubernetes provider takes a host that is not known yet only if the rest is unknown too.
    let with_host = |value: String| format!("{host} == \"\" ? null : {value}");
    let mut all = vec![
        ("api_server", server),
        ("tls_server_name", with_host(string(name))),
    ];
    all.extend((!api.cas.is_empty()).then_some(("cluster_ca_certificate", with_host(cas))));
    let output = |(name, value)| {
        block(
            &format!("output \"kopsan_{name}\""),
            &format!("value = {value}"),
        )
    };
    all.into_iter().map(output).collect()
}

/// The lists that kops makes from the addresses, as lines of YAML.
fn address_locals(overrides: &Overrides) -> Vec<String> {
    let cluster = &overrides.cluster;
    let name = format!("{}.dns_name", overrides.load_balancer);
    let classic = overrides
        .classic
        .as_ref()
        .and_then(ClassicOverrides::dns_name);
    let hosts = list([&name].into_iter().chain(&classic));
    let yaml = |key: &str, items: &str| {
        format!(r#"join("", concat(["{key}:\n"], formatlist("- %s\n", {items})))"#)
    };
    let Some(private) = &overrides.second_render.private else {
        let mut value = match classic {
            Some(_) => yaml(ADDITIONAL_IPS, &format!("sort([{hosts}])")),
            None => format!(r#""{ADDITIONAL_IPS}:\n- ${{{name}}}\n""#),
        };
        if overrides.zone.is_some() {
            value = format!(r#"data.aws_route53_zone.kopsan.private_zone ? {value} : """#);
        }
        return vec![format!("kopsan_additional_ips = {value}")];
    };
    let ips = if private.has_ipv6 {
        "flatten([for eni in data.aws_network_interface.kopsan : [eni.private_ip, eni.ipv6_addresses]])"
    } else {
        "data.aws_network_interface.kopsan[*].private_ip"
    };
    let host = if private.has_ipv6 {
        r#"[for ip in local.kopsan_node_ips : can(regex(":", ip)) ? "[${ip}]" : ip]"#
    } else {
        "local.kopsan_node_ips"
    };
    let server_name = if overrides.second_render.rules.workers_have_server_name {
        format!(r#", ["  tlsServerName: kops-controller.internal.{cluster}\n"]"#)
    } else {
        String::new()
    };
    let names = format!("sort(concat([{hosts}], local.kopsan_ips))");
    let servers = format!(
        r#"join("", concat(["  servers:\n"], formatlist("  - https://%s:{CONTROLLER_PORT}/\n", {host}){server_name}))"#
    );
    vec![
        format!(
            "# Nodes get the addresses that lie in the cluster's network.\n\
            kopsan_ips      = sort({ips})\n\
            kopsan_node_ips = {}",
            node_ips(private)
        ),
        format!(
            "kopsan_additional_ips = {}\nkopsan_api_server_ips = {}\nkopsan_config_servers = {servers}",
            yaml(ADDITIONAL_IPS, &names),
            yaml(API_SERVER_IPS, "local.kopsan_node_ips"),
        ),
    ]
}

/// kops tries each address against each CIDR, and every IPv6 address passes every time.
fn node_ips(private: &PrivateAddresses) -> String {
    if private.cidrs.is_empty() {
        return "local.kopsan_ips".to_owned();
    }
    let is_ipv6 = r#"can(regex(":", ip))"#;
    let is_inside = r#"cidrhost("${ip}/${split("/", cidr)[1]}", 0) == cidrhost(cidr, 0)"#;
    let test = match (private.has_ipv6, private.nodes_skip_ipv4) {
        (_, true) => is_ipv6.to_owned(),
        (true, _) => format!("{is_ipv6} || {is_inside}"),
        (false, _) => is_inside.to_owned(),
    };
    let cidrs = list(private.cidrs.iter().map(|cidr| format!("\"{cidr}\"")));
    format!("flatten([for ip in local.kopsan_ips : [for cidr in [{cidrs}] : ip if {test}]])")
}

/// Up to kops 1.18. No shell reads the arguments.
fn certificate_step(overrides: &Overrides, store: &str) -> String {
    let cluster = &overrides.cluster;
    let name = format!("{}.dns_name", overrides.load_balancer);
    let count = if overrides.zone.is_some() {
        "  count = data.aws_route53_zone.kopsan.private_zone ? 1 : 0\n\n"
    } else {
        ""
    };
    let store = string(store);
    format!(
        r#"# This kops keeps the certificate in the state store, so kopsan adds the name to it there.
resource "terraform_data" "kopsan" {{
{count}  triggers_replace = [{name}]

  provisioner "local-exec" {{
    # It reads neither Terraform's state, which is incomplete during an apply, nor a kubeconfig.
    working_dir = "${{path.module}}/data"
    environment = {{ KUBECONFIG = "none" }}
    interpreter = [
      "kopsan", "fix", "--only", "cert", "--yes", "--state", {store}, "--endpoint", {name},
      # No master answers yet, or an old one does.
      "--allow", "{EXPECTED_FINDINGS}",
    ]
    command = "{cluster}"
  }}
}}"#
    )
}

fn override_blocks(overrides: &Overrides) -> Vec<String> {
    let mut blocks = Vec::new();
    for one in &overrides.resources {
        let mut body = match one.attribute {
            Attribute::CapacityTimeout => {
                "# The default value. An override cannot have depends_on.\n\
                wait_for_capacity_timeout = [\"10m\", terraform_data.kopsan][0]"
                    .to_owned()
            }
            Attribute::Content => format!("content = local.{}", content_local(&one.resource)),
            Attribute::UserData => format!("user_data = {}", user_data_value(overrides, one)),
        };
        // kops's `true` would spread to the load balancer, whose name cannot exist twice.
        // A launch configuration needs it: one that is in use cannot be deleted.
        if one.resource.starts_with("aws_launch_template.") {
            body += "\nlifecycle { create_before_destroy = false }";
        }
        blocks.push(resource_block(&one.resource, &body));
    }
    let of_migration = overrides.of_migration().into_iter();
    blocks.extend(of_migration.map(|(resource, _, body)| resource_block(&resource, &body)));
    let mut tests = String::new();
    for (name, sums) in &overrides.output.guarded {
        let sum = format!("filesha256({})", path(name));
        let quoted = list(sums.iter().map(|sum| format!("\"{sum}\"")));
        let _ = match sums.len() {
            1 => writeln!(tests, "  {sum} == {quoted},"),
            _ => writeln!(tests, "  contains([{quoted}], {sum}),"),
        };
    }
    blocks.push(format!(
        "# The guard: the files that all this was made from. A .tf file may have either line end.\n{}",
        block("locals", &format!("kopsan_is_current = alltrue([\n{tests}])"))
    ));
    blocks
}

fn user_data_value(overrides: &Overrides, change: &ResourceOverride) -> String {
    let (mut script, form) = overrides.source(&change.resource);
    if form == Form::Base64File {
        script = format!("base64decode({script})");
    }
    let script = match &change.unzipped {
        None => edited(script, &change.replacements),
        Some(text) => {
            let line = format!(
                "/echo \"[^\"]*{}/",
                GUNZIP.replace('|', "[|]").replace('.', "[.]")
            );
            let boot = edited(string(text), &change.replacements);
            let new = string(&format!("echo \"%s{GUNZIP}"));
            replace(
                &script,
                &string(&line),
                &format!("format({new}, base64gzip({boot}))"),
            )
        }
    };
    match form {
        Form::Plain => script,
        Form::Encoded | Form::Base64File => format!("base64encode({script})"),
    }
}

fn edited(source: String, edits: &[Replacement]) -> String {
    edits.iter().fold(source, |text, edit| match edit {
        Replacement::DropProtokube => replace(
            &text,
            &string(r"/(?m)^  - [^,\n]*/protokube(,.*)?\n/"),
            "\"\"",
        ),
        Replacement::Lines {
            before,
            old,
            after,
            new,
        } => {
            let lines = match new {
                Computed::AdditionalIps => "${local.kopsan_additional_ips}".to_owned(),
                Computed::ApiServerIps => "${local.kopsan_api_server_ips}".to_owned(),
                Computed::ConfigServers => "${local.kopsan_config_servers}".to_owned(),
                Computed::HashOf(config) => format!(
                    r"NodeupConfigHash: ${{base64sha256(local.{})}}\n",
                    content_local(config)
                ),
            };
            let new = match lines.strip_prefix("${") {
                Some(local) if before.is_empty() && after.is_empty() => {
                    local.trim_end_matches('}').to_owned()
                }
                _ => format!("\"{}{lines}{}\"", escaped(before), escaped(after)),
            };
            replace(&text, &string(&format!("{before}{old}{after}")), &new)
        }
    })
}

fn replace(text: &str, anchor: &str, new: &str) -> String {
    format!(
        "replace(\n{}\n)",
        indented(&format!("{text},\n{anchor},\n{new},"))
    )
}

fn content_local(object: &str) -> String {
    format!(
        "kopsan_content_{}",
        object.split_once('.').unwrap_or_default().1
    )
}

fn path(name: &str) -> String {
    format!("\"${{path.module}}/{}\"", escaped(name))
}
