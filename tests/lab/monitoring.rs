//! promtool judges the metrics and the example rules, and kubectl the line for a teammate.

use serde_json::json;

use crate::lab::Lab;
use crate::support::api::DAY;
use crate::support::aws::s3_error;
use crate::support::model::kops::{TO_NLB, TO_NO_DNS};
use crate::support::{BROKEN, Ran, World, read, repository, write};

const EXPIRED_KEYS: &str = "s3: true";
const OLD_WORKER: &str = "kops: 1.30.1";

#[test]
fn the_example_rules_fire_on_real_metrics() {
    let Some(lab) = Lab::enter("monitoring::the_example_rules_fire_on_real_metrics") else {
        return;
    };
    let rules = repository("examples/alerts.yml");
    lab.run("promtool", &format!("check rules {}", rules.display()))
        .exits(0);
    let kept = format!(
        "kops: 1.36.2, control_plane: 3, entry: ['tls-server-name: api.internal.demo.k8s.local'], after: [\
         kops edit cluster {TO_NLB} {TO_NO_DNS}, kops update cluster, kopsan prepare --classic keep, terraform apply, wait]"
    );
    for (scenario, flags, firing) in [
        ("client_hours: 18", "", vec![]),
        (&*kept, "", vec!["KopsanMigrationStopped"]),
        (
            &*kept.replace(
                "wait]",
                "wait, kops rolling-update cluster --instance-group-roles=node --yes]",
            ),
            "",
            vec![],
        ),
        ("ca: other", "", vec!["KopsanFoundError"]),
        ("served: [{days: 10}]", "", vec!["KopsanCertificateExpires"]),
        (OLD_WORKER, "", vec!["KopsanNodeCertificatesExpire"]),
        (
            "",
            "--state ~/mistyped",
            vec!["KopsanCouldNotTell", "KopsanSourceNotRead"],
        ),
        (EXPIRED_KEYS, "", vec!["KopsanSourceNotRead"]),
        (
            EXPIRED_KEYS,
            "--all",
            vec!["KopsanCouldNotTell", "KopsanSourceNotRead"],
        ),
    ] {
        let world = World::new(scenario);
        if scenario == EXPIRED_KEYS {
            world
                .aws
                .script(|_, _, _| Some(s3_error(400, "ExpiredToken")));
        }
        if scenario == OLD_WORKER {
            let mut api = world.api.state();
            let worker = api.nodes.iter_mut().find(|node| node.role == "node");
            worker.unwrap().minutes_old = 430 * DAY;
        }
        let metrics = world
            .kopsan(&format!("check --output prometheus {flags}"))
            .stdout;
        write(lab.path("work/kopsan.prom"), &metrics);
        lab.sh("promtool check metrics <kopsan.prom");

        assert_fires(&lab, &metrics, &firing);
    }
}

#[test]
fn the_guides_cron_line_alerts_by_name_when_kopsan_cannot_start() {
    let Some(lab) =
        Lab::enter("monitoring::the_guides_cron_line_alerts_by_name_when_kopsan_cannot_start")
    else {
        return;
    };
    let guide = read(repository("docs/guides/ci-and-monitoring.md"));
    let line = guide
        .lines()
        .find_map(|line| line.strip_prefix("*/5 * * * * "));
    let world = World::new("");
    let installed = format!("{}:/usr/bin", world.binary.parent().unwrap().display());
    world.set("TEXTFILE", &world.text("work"));
    let mut metrics = String::new();
    for (run, path, code, firing) in [
        ("staging", &*installed, 0, &[][..]),
        ("production", "/usr/bin", 127, &["KopsanRunFailed"]),
    ] {
        world.set("RUN", run);
        world.set("PATH", path);
        let mut shell = world.program("/bin/sh", "-c");
        Ran::of(shell.arg(line.unwrap()).output().unwrap()).exits(0);
        metrics += &read(world.path(&format!("work/{run}.kopsan.prom")));
        assert!(metrics.ends_with(&format!("kopsan_exit_code{{run=\"{run}\"}} {code}\n")));
        assert_fires(&lab, &metrics, firing);
    }
}

fn assert_fires(lab: &Lab, metrics: &str, firing: &[&str]) {
    let rules = repository("examples/alerts.yml");
    // In promtool's tests, time starts at 0.
    let now = time::OffsetDateTime::now_utc().unix_timestamp();
    let series = |line: &str| {
        let (series, value) = line.rsplit_once(' ').unwrap();
        let value: i64 = value.parse().unwrap();
        let value = if series.contains("timestamp") {
            value - now
        } else {
            value
        };
        json!({"series": series, "values": format!("{value}x300")})
    };
    let input: Vec<_> = metrics
        .lines()
        .filter(|line| !line.starts_with('#'))
        .map(series)
        .collect();
    let alerts: Vec<_> = firing
        .iter()
        .map(|name| json!({"labels": format!("{{alertname=\"{name}\"}}"), "value": 1}))
        .collect();
    let query = json!({"expr": "group by (alertname) (ALERTS{alertstate=\"firing\"})", "eval_time": "290m", "exp_samples": alerts});
    let test = json!({"rule_files": [rules], "tests": [{"interval": "1m", "input_series": input, "promql_expr_test": [query]}]});
    write(lab.path("work/test.yml"), test.to_string());
    lab.run("promtool", "test rules test.yml").exits(0);
}

#[test]
fn the_line_for_a_teammate_repairs_kubectl() {
    let Some(lab) = Lab::enter("monitoring::the_line_for_a_teammate_repairs_kubectl") else {
        return;
    };
    let cluster = lab.cluster(BROKEN);
    lab.api_server(&cluster, &cluster.certificate(&cluster.scenario.stored));
    lab.kubectl("get namespaces").exits(1).says("no such host");
    let line = lab
        .kopsan(&format!(
            "endpoint --kubectl --no-aws --endpoint {}",
            cluster.lb
        ))
        .exits(0);
    lab.sh(&line.stdout);
    lab.kubectl("get namespaces").exits(0).says("default");
}
