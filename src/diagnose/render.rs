//! Tells rendered from applied from served, and so what kops and Terraform are still owed.

use super::{Evidence, Findings};
use crate::kops::{Owed, Render, Stage};
use crate::model::FindingId::{CertNotServed, RenderStale, WorkerBootstrapMissing};
use crate::model::{San, Severity};
use crate::words::list;

pub(super) fn check(evidence: &Evidence<'_>, findings: &mut Findings) {
    let wanted = evidence.wanted_names();
    let api_name: Vec<_> = evidence.required_api_name().into_iter().collect();
    if let Some(stage) = behind(evidence, &api_name) {
        let which = match stage {
            Stage::Apply => {
                "is rendered but not applied: the applied node configuration still lacks"
            }
            _ => "was rendered before the load balancer existed: its node configuration lacks",
        };
        let message = format!(
            "the control plane {which} {}, so the next boot will too",
            list(&api_name)
        );
        findings.raise(
            RenderStale,
            Severity::Warning,
            message,
            commands(evidence, stage).text(),
        );
    }

    let waiting: Vec<_> = evidence
        .unserved(&wanted)
        .into_iter()
        .filter(|name| is_delivered(evidence, name))
        .collect();
    if !waiting.is_empty() {
        let holder = if evidence.records.stored().is_some() {
            "the state store"
        } else {
            "the applied node configuration"
        };
        let message = format!(
            "{holder} has {}, but a running API server does not serve it yet",
            list(waiting)
        );
        let remedy = format!(
            "Install it in seconds, without a restart (or --via ssm):\n{}\nOr replace the control plane. {}",
            evidence.command("fix", "--via ssh"),
            owed_after_a_roll(evidence),
        );
        findings.raise(CertNotServed, Severity::Warning, message, remedy);
    }
    workers(evidence, findings);
}

/// The commands still owed if `unserved` says whether running nodes will lack a wanted name.
pub(crate) fn owed(evidence: &Evidence<'_>, unserved: bool) -> Option<String> {
    let stage = stage_owed(evidence).or(unserved.then_some(Stage::Roll))?;
    Some(commands(evidence, stage).text())
}

pub(super) fn owed_after_a_roll(evidence: &Evidence<'_>) -> String {
    commands(evidence, stage_owed(evidence).unwrap_or(Stage::Roll)).text()
}

/// Whether a render or an apply must come before the nodes can get every wanted name.
fn stage_owed(evidence: &Evidence<'_>) -> Option<Stage> {
    let wanted = evidence.wanted_names();
    if !own_names(evidence).is_empty() {
        return Some(Stage::Render);
    }
    let is_unknown = !evidence.records.profile.stores_certificate
        && evidence.records.renders().all(|r| r.api_names().is_none());
    behind(evidence, &wanted)
        .or((is_unknown && !evidence.unserved(&wanted).is_empty()).then_some(Stage::Render))
}

/// From kops 1.19: the first stage whose node configuration lacks one of `names`.
pub(super) fn behind(evidence: &Evidence<'_>, names: &[San]) -> Option<Stage> {
    let rendered = evidence
        .records
        .terraform
        .read()
        .and_then(|terraform| has(evidence, &terraform.rendered, names));
    match (rendered, is_applied(evidence, names)) {
        (Some(false), _) | (None, Some(false)) => Some(Stage::Render),
        (Some(true), Some(false)) => Some(Stage::Apply),
        _ => None,
    }
}

/// Whether what a booting node reads has `names`. The store is what it reads, where there is one.
pub(super) fn is_applied(evidence: &Evidence<'_>, names: &[San]) -> Option<bool> {
    let records = &evidence.records;
    let in_store = records
        .store
        .read()
        .and_then(|view| has(evidence, &view.render, names));
    let in_state = records
        .terraform
        .read()
        .and_then(|terraform| has(evidence, terraform.applied_render()?, names));
    [in_store, in_state]
        .into_iter()
        .flatten()
        .reduce(|one, other| one && other)
}

pub(super) fn has(evidence: &Evidence<'_>, render: &Render, names: &[San]) -> Option<bool> {
    let profile = &evidence.records.profile;
    let is_later = render.has_node_configs
        || profile
            .version
            .as_ref()
            .is_some_and(|version| version.minor >= 19);
    let mut given = render.api_names().filter(|_| is_later)?;
    given.extend(profile.default_names());
    // Up to 1.21 the names of the spec travel apart from user data.
    let in_store = evidence
        .records
        .store
        .read()
        .and_then(|view| view.render.spec.as_ref());
    given.extend(
        in_store
            .filter(|_| !render.has_node_configs)
            .iter()
            .flat_map(|spec| spec.additional_sans.clone()),
    );
    Some(names.iter().all(|name| name.is_among(&given)))
}

/// Whether a node that boots now would get this name.
fn is_delivered(evidence: &Evidence<'_>, name: &San) -> bool {
    match evidence.records.stored() {
        Some(stored) => name.is_among(&stored.names),
        None => is_applied(evidence, std::slice::from_ref(name)) == Some(true),
    }
}

/// The wanted names that kops would not add by itself.
fn own_names(evidence: &Evidence<'_>) -> Vec<San> {
    let records = &evidence.records;
    let mut kept = records.profile.default_names();
    kept.extend(
        records
            .profile
            .spec
            .iter()
            .flat_map(|spec| spec.additional_sans.clone()),
    );
    let is_load_balancer = |host: &&crate::model::Host| {
        evidence.options.endpoint.is_none()
            || host.load_balancer_region().is_some()
            || records.other_cloud().is_some()
            || records
                .load_balancer()
                .is_some_and(|found| found.host == **host)
    };
    let api = records
        .api_host()
        .filter(is_load_balancer)
        .filter(|_| records.profile.wants_load_balancer_name());
    kept.extend(api.map(San::from));
    let is_rendered = |name: &San| {
        records
            .renders()
            .any(|render| has(evidence, render, std::slice::from_ref(name)) == Some(true))
    };
    evidence
        .wanted_names()
        .into_iter()
        .filter(|name| !name.is_among(&kept) && !is_rendered(name))
        .collect()
}

fn commands<'a>(evidence: &'a Evidence<'_>, from: Stage) -> Owed<'a> {
    let records = &evidence.records;
    let terraform = records.terraform.read();
    let in_spec = |name: &San| {
        records
            .profile
            .spec
            .as_ref()
            .is_some_and(|spec| spec.additional_sans.contains(name))
    };
    Owed {
        profile: &records.profile,
        from,
        own_names: own_names(evidence),
        store: records
            .store
            .read()
            .map(|view| view.location.url())
            .or(terraform.and_then(|t| t.store.clone())),
        folder: terraform
            .and_then(|terraform| Some(terraform.folder.as_ref()?.display().to_string())),
        has_api_server_role: records.renders().any(|render| render.has_api_server_role),
        rolls_workers: false,
        forces_roll: evidence.options.sans.iter().any(in_spec),
    }
}

fn workers(evidence: &Evidence<'_>, findings: &mut Findings) {
    let records = &evidence.records;
    let Some((api, terraform)) = records.api_host().zip(records.terraform.read()) else {
        return;
    };
    let fault = |render: &Render| {
        // Workers hold only IP addresses, but the control plane of the same render holds the name.
        let mut balancers = render
            .api_names()
            .into_iter()
            .flatten()
            .filter_map(|name| name.host());
        let earlier = balancers.find(|host| {
            host.load_balancer_region().is_some() && api.load_balancer_region().is_some()
        });
        if render.workers_have_address.contains(&false) {
            Some("with no address for the API".to_owned())
        } else if !render.workers_have_address.is_empty()
            && has(evidence, render, &[San::from(api)]) == Some(false)
        {
            earlier.map(|host| format!("for an earlier load balancer, {host}"))
        } else {
            None
        }
    };
    let is_rendered_right = !terraform.rendered.workers_have_address.is_empty();
    let found = match (
        fault(&terraform.rendered),
        terraform.applied_render().and_then(fault),
    ) {
        (Some(fault), _) => Some(("rendered", fault, Stage::Render)),
        (None, Some(fault)) => Some((
            "applied",
            fault,
            if is_rendered_right {
                Stage::Apply
            } else {
                Stage::Render
            },
        )),
        (None, None) => None,
    };
    if let Some((state, fault, stage)) = found.filter(|_| records.profile.workers_need_addresses())
    {
        let message =
            format!("workers were {state} {fault}, so they cannot join; no certificate mends that");
        let owed = Owed {
            rolls_workers: true,
            forces_roll: false,
            own_names: Vec::new(),
            ..commands(evidence, stage)
        };
        findings.error(WorkerBootstrapMissing, message, owed.text());
    }
}
