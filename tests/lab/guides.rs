//! Every transcript of the manual, in a terminal of 80 columns. kopsan's commands run, and those of
//! kops and Terraform are played. `INSTA_UPDATE=always` rewrites the pages.

#[path = "guides/after_apply.rs"]
mod after_apply;
#[path = "guides/elision.rs"]
mod elision;
#[allow(dead_code, reason = "the manual injects no fault")]
#[path = "../cli/faults/node.rs"]
mod node;
#[path = "guides/recipes.rs"]
mod recipes;

use std::ops::Range;

use regex::Regex;

use crate::lab::Lab;
use crate::support::{
    BROKEN, LB, Scenario, TlsServer, World, play, read, repository, snapshot, write,
};
use crate::terminal::on_screen;

const NO_DNS: &str = "kops: 1.36.2, cluster: demo.example.com, class: Network, dns: None";
/// What `kops update cluster` leaves on day one, its kubeconfig with no user included.
const UNAPPLIED: &str = "rendered: absent, applied: absent, state: absent, aws: [], served: [], \
    server: public, user: absent, entry: ['tls-server-name: api.internal.demo.example.com']";
const GOSSIP: &str = "kops: 1.36.2, entry: ['tls-server-name: api.internal.demo.k8s.local']";
/// What `kops edit cluster` changes wherever a page runs it.
const EDIT: &str = "--set spec.api.loadBalancer.class=Network --set spec.topology.dns.type=None";
/// As long as `/home/me`, so that lines wrap where they would there.
const HOME: &str = "/run/ops";
const TRANSCRIPT: &str = "```console";

/// The transcripts of one page that are about one cluster.
struct Part {
    page: &'static str,
    /// The heading at which it starts. It ends where the page's next part starts.
    from: &'static str,
    scenario: &'static [&'static str],
    /// What has happened before the first command.
    history: fn(&mut World),
    ends_healthy: bool,
}

const PART: Part = Part {
    page: "",
    from: "# ",
    scenario: &[],
    history: |_| {},
    ends_healthy: false,
};

/// Makes a test of each part, and the list of them all.
macro_rules! parts {
    ($($name:ident: $part:expr,)*) => {
        const PARTS: &[Part] = &[$($part),*];
        $(#[test]
        fn $name() {
            follow(concat!("guides::", stringify!($name)), &$part);
        })*
    };
}

parts! {
    readme: Part { page: "README.md", scenario: &[NO_DNS, UNAPPLIED], ..PART },
    readme_migration: Part {
        page: "README.md",
        from: "## A migration",
        scenario: &[GOSSIP],
        history: keep,
        ..PART
    },
    new_cluster: Part {
        page: "docs/guides/new-cluster.md",
        scenario: &[NO_DNS, UNAPPLIED],
        ends_healthy: true,
        ..PART
    },
    kubectl_is_broken: Part {
        page: "docs/guides/kubectl-is-broken.md",
        scenario: &["kops: 1.25.4", BROKEN],
        ends_healthy: true,
        ..PART
    },
    migrate: Part {
        page: "docs/guides/migrate.md",
        scenario: &[GOSSIP],
        history: World::record_a_week,
        ends_healthy: true,
        ..PART
    },
    migrate_a_fleet: Part {
        page: "docs/guides/migrate.md",
        from: "## A fleet",
        scenario: &[GOSSIP],
        history: keep,
        ..PART
    },
    migrate_after_the_deletion: Part {
        page: "docs/guides/migrate.md",
        from: "## If the Classic load balancer is already deleted",
        scenario: &[GOSSIP, "shared_vpc: true, control_plane: 1"],
        history: migrate_in_one_apply,
        ..PART
    },
    ci_and_monitoring: Part {
        page: "docs/guides/ci-and-monitoring.md",
        scenario: &[NO_DNS, "rendered: absent, applied: lb, served: [{days: 412}]"],
        ends_healthy: true,
        ..PART
    },
    ci: Part { page: "docs/ci.md", scenario: &[NO_DNS], ..PART },
    commands: Part { page: "docs/commands.md", scenario: &[NO_DNS, BROKEN], ..PART },
    findings: Part {
        page: "docs/findings.md",
        scenario: &[NO_DNS, "client_hours: -2"],
        ..PART
    },
    inputs: Part { page: "docs/inputs.md", scenario: &[NO_DNS], ..PART },
    install: Part { page: "docs/install.md", scenario: &[NO_DNS], ..PART },
    kops_versions: Part { page: "docs/kops-versions.md", scenario: &[BROKEN], ..PART },
    kubeconfig: Part {
        page: "docs/kubeconfig.md",
        scenario: &[NO_DNS, "server: public"],
        ..PART
    },
    nodes: Part {
        page: "docs/nodes.md",
        scenario: &[NO_DNS, "entry: ['tls-server-name: api.internal.demo.example.com']"],
        history: start_node,
        ..PART
    },
    prepare: Part { page: "docs/prepare.md", scenario: &[NO_DNS, UNAPPLIED], ..PART },
    security: Part {
        page: "docs/security.md",
        scenario: &[NO_DNS],
        history: put_a_key_in_a_variable,
        ..PART
    },
    undo: Part { page: "docs/undo.md", scenario: &[NO_DNS, "server: public"], ..PART },
}

fn keep(world: &mut World) {
    world.record_a_week();
    let edit = format!("kops edit cluster {EDIT}");
    for command in [
        &edit,
        "kops update cluster",
        "kopsan migrate --to keep",
        "terraform apply",
    ] {
        play(world, command);
    }
}

/// With no `prepare`, so a second render gives the nodes their addresses.
fn migrate_in_one_apply(world: &mut World) {
    let render_and_apply = ["kops update cluster", "terraform apply"];
    play(world, &format!("kops edit cluster {EDIT}"));
    for command in render_and_apply.repeat(2) {
        play(world, command);
    }
    play(world, "kops export kubecfg");
}

fn start_node(world: &mut World) {
    node::Node::start(world, "1.36.0");
}

fn put_a_key_in_a_variable(world: &mut World) {
    world.set("CA_KEY", &world.cluster.server_key.serialize_pem());
}

/// A cluster on port 443, with its state store on S3 and a name as long as AWS gives an NLB.
fn world(lab: &Lab, scenario: &[&str]) -> World {
    let scenario = format!("s3: true, control_plane: 3, {}", scenario.join(", "));
    let mut world = World::with(
        Scenario::parse(&scenario),
        TlsServer::on("127.0.0.1:443", &[]),
    );
    if !world.cluster.name().ends_with(".k8s.local") {
        world.cluster.lb =
            "api-demo-example-com-7ig276-5c1e8f0a93b7d246.elb.us-east-1.amazonaws.com".into();
        world.write_network();
        world.write_terraform();
        world.write_store();
        if world.cluster.scenario.server == "lb" {
            world.edit_kubeconfig(LB, &world.cluster.lb);
        }
    }
    lab.sh(&format!(
        "mkdir {HOME}; mount --bind {} {HOME}",
        world.text("home")
    ));
    world.set("HOME", HOME);
    world
}

/// Gives what differs from run to run a fixed value of the same length.
fn masked(text: String) -> String {
    let varying = [
        (r"CA [0-9a-f]{16}", "CA 05d07c5ddde68443"),
        (r#""ca"\} \d+"#, r#""ca"} 2113500000"#),
        (r#"role="server"\} \d+"#, r#"role="server"} 1833800000"#),
        (r"\d{4}-\d\d-\d\d", "2027-03-24"),
        (r"\d\d:\d\d:\d\d", "10:00:00"),
        (r"\b3( |\n +)min", "2${1}min"),
        (HOME, "/home/me"),
    ];
    varying.iter().fold(text, |text, (pattern, mask)| {
        let pattern = Regex::new(pattern).unwrap();
        pattern.replace_all(&text, *mask).into_owned()
    })
}

impl Part {
    fn range(&self, page: &str) -> Range<usize> {
        let start_of = |part: &Part| page.find(part.from).expect(part.from);
        let start = start_of(self);
        let siblings = PARTS.iter().filter(|part| part.page == self.page);
        let end = siblings.map(start_of).filter(|next| *next > start).min();
        start..end.unwrap_or(page.len())
    }
}

/// Takes each `$` line of the part's transcripts, and compares what kopsan prints.
fn follow(test: &str, part: &Part) {
    let Some(lab) = Lab::enter(test) else {
        return;
    };
    let mut world = world(&lab, part.scenario);
    (part.history)(&mut world);
    let old = read(repository(part.page));
    let range = part.range(&old);
    let (mut new, mut is_transcript, mut printed) = (String::new(), false, String::new());
    let mut lines = old[range.clone()].lines().peekable();
    while let Some(line) = lines.next() {
        new += &format!("{line}\n");
        if line.starts_with("```") {
            is_transcript = line == TRANSCRIPT;
            continue;
        } else if !is_transcript {
            continue;
        }
        let command = line.strip_prefix("$ ").expect("a command comes first");
        let is_output = |line: &&str| !line.starts_with("$ ") && !line.starts_with("```");
        let shown = Vec::from_iter(std::iter::from_fn(|| lines.next_if(is_output)));
        if let Some(words) = command.strip_prefix("kopsan ") {
            let ran = on_screen(&world, words);
            let shows_error = shown.first().is_some_and(|line| line.starts_with("error:"));
            assert_eq!(ran.code == 1, shows_error, "{command}: {ran}");
            let output = masked(ran.stdout);
            new += &elision::shortened(&output, &shown);
            printed += &output;
        } else {
            let is_advised = printed.contains(&format!("{command}\n"));
            assert!(
                is_advised || !command.starts_with("kops rolling-update"),
                "kopsan did not advise {command}:\n{printed}"
            );
            play(
                &mut world,
                &command.replace("edit cluster", &format!("edit cluster {EDIT}")),
            );
        }
    }
    assert!(!printed.is_empty(), "{} runs no kopsan", part.page);
    let new = [&old[..range.start], &new, &old[range.end..]].concat();
    if std::env::var_os("INSTA_UPDATE").is_some_and(|value| value == "always") {
        write(repository(part.page), &new);
    } else {
        assert!(old == new, "{} should be:\n{new}", part.page);
    }
    if part.ends_healthy {
        world.json("check --strict").advises(&[]).exits(0);
    }
}

#[test]
fn every_page_with_a_transcript_has_a_scenario() {
    let folders = ["docs", "examples"].map(|folder| snapshot(repository(folder)));
    let pages = folders.into_iter().flat_map(|files| files.into_keys());
    for page in pages.chain(["README.md", "CHANGELOG.md"].map(repository)) {
        let is_markdown = page.extension().is_some_and(|end| end == "md");
        let is_followed = |part: &Part| repository(part.page) == page && part.from == PART.from;
        assert_eq!(
            is_markdown && read(&page).contains(TRANSCRIPT),
            PARTS.iter().any(is_followed),
            "{}",
            page.display()
        );
    }
}

#[test]
fn day_one_fits_a_screen() {
    let Some(lab) = Lab::enter("guides::day_one_fits_a_screen") else {
        return;
    };
    let world = world(&lab, &[NO_DNS, BROKEN]);
    for (command, most) in [("check", 32), ("fix --yes", 52)] {
        let ran = on_screen(&world, command).exits(2);
        let rows: usize = ran
            .stdout
            .lines()
            .map(|line| line.len().div_ceil(80).max(1))
            .sum();
        println!("{command}: {rows} rows");
        assert!(rows <= most, "{rows} rows: {ran}");
    }
}
