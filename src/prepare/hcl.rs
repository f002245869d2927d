//! Writes the text of the two files, as `terraform fmt` would leave it.
//!
//! `--check` compares bytes, so any change to this text makes every user's files stale. Text from
//! the render goes only into quoted strings: never a comment, nor a here-document, whose value
//! would change with the file's line ends.

use std::fmt::Write;

use super::changes::{ADDITIONAL_IPS, API_SERVER_IPS, Change, PrivateAddresses, UserDataChange};
use super::configuration::Address;
use super::edit::{Edit, Lines};
use super::generated::{FORMAT, MARK};
use super::load_balancer::KOPS_CONTROLLER_PORT;
use super::preparation::Preparation;
use super::render::Form;
use crate::kops::user_data::GUNZIP;
use crate::model::ClusterName;
use crate::support::words::list;

const HEADER: &str = r#"# kopsan.tf and kopsan_override.tf give nodes the API load balancer's addresses during the apply,
# where a second `kops update cluster` would put them. Commit both, and do not edit them.
# If a plan says "kops's output has changed" or "Missing resource to override", run
# `kopsan prepare` again. `kopsan prepare --remove` deletes them.
"#;

/// What `fix` finds in the middle of an apply, although it has done its part.
const EXPECTED_FINDINGS: &str = "endpoint-unreachable,cert-not-served,san-missing";

/// `kopsan.tf` and `kopsan_override.tf`. `None` if no instance group can be covered.
pub(super) fn files(cluster: &ClusterName, preparation: &Preparation) -> Option<[String; 2]> {
    preparation.changes().next()?;
    let file =
        |blocks: Vec<String>| format!("{MARK}{FORMAT}.\n{HEADER}\n{}\n", blocks.join("\n\n"));
    Some([
        file(main_blocks(cluster, preparation)),
        file(override_blocks(preparation)),
    ])
}

fn main_blocks(cluster: &ClusterName, preparation: &Preparation) -> Vec<String> {
    let balancer = &preparation.load_balancer;
    // Conditions came with 1.2, and terraform_data with 1.4.
    let oldest = if preparation.store.is_some() { 4 } else { 2 };
    let mut blocks = vec![format!(
        "terraform {{\n  required_version = \">= 1.{oldest}\"\n}}"
    )];
    if let Some(zone) = &preparation.zone {
        blocks.push(format!(
            "# This kops adds the name only if the zone is private.\n\
            data \"aws_route53_zone\" \"kopsan\" {{\n  zone_id = {}\n}}",
            string(zone)
        ));
    }
    if let Some(private) = &preparation.wanted.private {
        let count = private.interfaces;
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
  id    = sort(data.aws_network_interfaces.kopsan.ids)[count.index]
}}"#
        ));
    }
    let mut locals = match &preparation.store {
        Some(store) => {
            blocks.push(certificate_step(cluster, preparation, store));
            Vec::new()
        }
        None => address_locals(cluster, preparation),
    };
    for change in preparation.changes() {
        if let Change::Override {
            config: Some(config),
            ..
        } = change
        {
            let value = edited(file(&config.file), &config.edits);
            locals.push(format!("{} = {value}", content_local(&config.resource)));
        }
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
    blocks
}

/// The lists that kops makes from the addresses, as lines of YAML.
fn address_locals(cluster: &ClusterName, preparation: &Preparation) -> Vec<String> {
    let name = format!("{}.dns_name", preparation.load_balancer);
    let yaml = |key: &str, items: &str| {
        format!(r#"join("", concat(["{key}:\n"], formatlist("- %s\n", {items})))"#)
    };
    let Some(private) = &preparation.wanted.private else {
        let mut value = format!(r#""{ADDITIONAL_IPS}:\n- ${{{name}}}\n""#);
        if preparation.zone.is_some() {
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
    let server_name = if preparation.wanted.rules.workers_have_server_name {
        format!(r#", ["  tlsServerName: kops-controller.internal.{cluster}\n"]"#)
    } else {
        String::new()
    };
    let names = format!("sort(concat([{name}], local.kopsan_ips))");
    let servers = format!(
        r#"join("", concat(["  servers:\n"], formatlist("  - https://%s:{KOPS_CONTROLLER_PORT}/\n", {host}){server_name}))"#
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
fn certificate_step(cluster: &ClusterName, preparation: &Preparation, store: &str) -> String {
    let name = format!("{}.dns_name", preparation.load_balancer);
    let count = if preparation.zone.is_some() {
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

fn override_blocks(preparation: &Preparation) -> Vec<String> {
    let resource = |address: &Address, body: &str| {
        let Address { kind, label } = address;
        block(&format!("resource \"{kind}\" \"{label}\""), body)
    };
    let mut blocks = Vec::new();
    for change in preparation.changes() {
        match change {
            Change::Wait(group) => blocks.push(resource(
                group,
                "# The default value. An override cannot have depends_on.\n\
                wait_for_capacity_timeout = [\"10m\", terraform_data.kopsan][0]",
            )),
            Change::Override { config, user_data } => {
                if let Some(config) = config {
                    let body = format!("content = local.{}", content_local(&config.resource));
                    blocks.push(resource(&config.resource, &body));
                }
                let mut body = format!("user_data = {}", user_data_value(user_data));
                // kops's `true` would spread to the load balancer, whose name cannot exist twice.
                // A launch configuration needs it: one that is in use cannot be deleted.
                if user_data.is_launch_template {
                    body += "\nlifecycle { create_before_destroy = false }";
                }
                blocks.push(resource(&user_data.resource, &body));
            }
        }
    }
    let mut tests = String::new();
    for (name, sums) in &preparation.checksums {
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

fn user_data_value(change: &UserDataChange) -> String {
    let script = match change.form {
        Form::Base64File => format!("base64decode({})", file(&change.file)),
        Form::Encoded | Form::Plain => file(&change.file),
    };
    let script = match &change.unzipped {
        None => edited(script, &change.edits),
        Some(text) => {
            let line = format!(
                "/echo \"[^\"]*{}/",
                GUNZIP.replace('|', "[|]").replace('.', "[.]")
            );
            let boot = edited(string(text), &change.edits);
            let new = string(&format!("echo \"%s{GUNZIP}"));
            replace(
                &script,
                &string(&line),
                &format!("format({new}, base64gzip({boot}))"),
            )
        }
    };
    match change.form {
        Form::Plain => script,
        Form::Encoded | Form::Base64File => format!("base64encode({script})"),
    }
}

fn edited(source: String, edits: &[Edit]) -> String {
    edits.iter().fold(source, |text, edit| match edit {
        Edit::DropProtokube => replace(
            &text,
            &string(r"/(?m)^  - [^,\n]*/protokube(,.*)?\n/"),
            "\"\"",
        ),
        Edit::Replace {
            before,
            old,
            after,
            new,
        } => {
            let lines = match new {
                Lines::AdditionalIps => "${local.kopsan_additional_ips}".to_owned(),
                Lines::ApiServerIps => "${local.kopsan_api_server_ips}".to_owned(),
                Lines::ConfigServers => "${local.kopsan_config_servers}".to_owned(),
                Lines::HashOf(config) => format!(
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

fn content_local(object: &Address) -> String {
    format!("kopsan_content_{}", object.label)
}

fn file(name: &str) -> String {
    format!("file({})", path(name))
}

fn path(name: &str) -> String {
    format!("\"${{path.module}}/{}\"", escaped(name))
}

fn block(head: &str, body: &str) -> String {
    format!("{head} {{\n{}\n}}", indented(body))
}

fn indented(text: &str) -> String {
    let indent = |line: &str| match line {
        "" => String::new(),
        _ => format!("  {line}"),
    };
    text.lines().map(indent).collect::<Vec<_>>().join("\n")
}

fn string(text: &str) -> String {
    format!("\"{}\"", escaped(text))
}

/// The inside of a quoted string whose value is exactly `text`, in ASCII.
fn escaped(text: &str) -> String {
    let mut result = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    while let Some(c) = characters.next() {
        let opens_template = "$%".contains(c) && characters.peek() == Some(&'{');
        let _ = match c {
            '"' | '\\' => write!(result, "\\{c}"),
            '\n' => write!(result, "\\n"),
            ' '..='~' if !opens_template => write!(result, "{c}"),
            ..='\u{ffff}' => write!(result, "\\u{:04x}", u32::from(c)),
            _ => write!(result, "\\U{:08x}", u32::from(c)),
        };
    }
    result
}
