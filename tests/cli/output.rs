//! Output formats, exit codes, help, and the library's view of the same.

use crate::support::pki::ec_key;
use crate::support::{LB, Sandbox, World, read, repository};

const HOSTILE: &str = "x\u{1b}[2J\n::add-mask::y ##[error]z</failure><injected a=\"&\u{9b}\u{ffff}";

#[test]
fn text_shows_the_five_views_and_the_next_command_without_colour_in_a_pipe() {
    let world = World::broken("");
    let ran = world
        .kopsan("check --no-aws")
        .exits(2)
        .says(": kopsan fix --no-aws\n")
        .never_says("\u{1b}");
    let table = format!("\nAPI: {LB}\n  terraform   ok        has that load balancer\n");
    assert_eq!(ran.says(&table).stderr, "");
    world
        .kopsan("plan")
        .says("   - server: https://api.demo.k8s.local\n")
        .says(&format!("   + {LB}\n"));
}

#[test]
fn text_from_a_file_a_tag_or_a_certificate_stays_text() {
    let world = World::broken("");
    world.edit_kubeconfig(
        "name: other",
        &format!(
            "name: {}",
            serde_json::json!(HOSTILE)
                .to_string()
                .replace('\u{ffff}', "\\uffff")
                .replace('\u{9b}', "\\x9b")
        ),
    );
    world.edit_kubeconfig("other.example.com", "api.demo.k8s.local");
    world.aws.state().balancers = vec![
        world
            .balancer("lb")
            .tagged("Name", "\n::error::from a tag <b>"),
    ];
    let names = [
        world.cluster.default_names(),
        vec!["\u{1b}[31m\n::error::from a name".to_owned()],
    ]
    .concat();
    world
        .server
        .serve(&[world.cluster.ca.server(&names, 9, &ec_key())]);
    let inspect = format!("cert inspect 127.0.0.1:{}", world.server.port);

    for words in [
        "check",
        "plan",
        "check -o json",
        "check -o junit",
        "check -o github",
        &inspect,
    ] {
        let ran = world.kopsan(words).says("from a").never_says("##[");
        assert!(
            !ran.stdout.contains(|c: char| c.is_control() && c != '\n'),
            "{ran}"
        );
        let commands = ran
            .stdout
            .lines()
            .filter(|line| line.trim_start().starts_with("::"));
        let is_ours =
            |line: &str| words.ends_with("github") && line.contains(" title=demo.k8s.local ");
        assert!(commands.clone().all(is_ours), "{ran}");
    }
    let xml = world.kopsan("check -o junit").stdout;
    assert!(
        !roxmltree::Document::parse(&xml)
            .unwrap()
            .descendants()
            .any(|node| ["injected", "b"].contains(&node.tag_name().name()))
    );
}

#[test]
fn junit_counts_errors_as_failures_and_skipped_sources_as_skipped() {
    let xml = World::broken("")
        .kopsan("check --no-aws --output junit")
        .exits(2)
        .stdout;
    let document = roxmltree::Document::parse(&xml).unwrap();
    let with = |element| {
        document
            .descendants()
            .filter(|node| node.has_tag_name(element))
            .map(|node| node.parent().unwrap().attribute("name").unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        (with("failure"), with("skipped")),
        (vec!["server-unresolvable", "san-missing"], vec!["read aws"])
    );
    assert_eq!(document.root_element().attribute("failures"), Some("2"));
    let xml = Sandbox::new()
        .kopsan("check --output junit")
        .exits(1)
        .stdout;
    assert_eq!(
        roxmltree::Document::parse(&xml)
            .unwrap()
            .root_element()
            .attribute("errors"),
        Some("1")
    );
}

#[test]
fn github_gets_one_annotation_a_line() {
    let ran = World::broken("")
        .kopsan("check --output github")
        .exits(2)
        .says("::error title=demo.k8s.local san-missing::")
        .says("%0A  kopsan fix");
    assert!(ran.stdout.lines().all(|line| line.starts_with("::")));
}

#[test]
fn the_published_schema_is_the_generated_one() {
    let generated = Sandbox::new().kopsan("schema").exits(0).stdout;
    assert!(
        generated == read(repository("docs/report.schema.json")),
        "run: cargo run -- schema >docs/report.schema.json"
    );
}

#[test]
fn bad_usage_exits_1_and_every_help_has_examples_and_exit_codes() {
    let sandbox = Sandbox::new();
    for (words, cause) in [
        ("", "Usage:"),
        ("nonsense", "unrecognized subcommand"),
        ("check --nonsense", "unexpected argument"),
        ("check --endpoint 'a b'", "for '--endpoint"),
        ("check --node x", "required arguments were not provided"),
        ("fix --via ssh --node=-oProxyCommand=x", "for '--node"),
        ("fix --via ssh --node 'a;b'", "for '--node"),
        ("check --timeout soon", "expected a duration"),
        ("check --expiry-warning soon", "expected a duration"),
        ("endpoint --kubectl --output json", "cannot be used with"),
    ] {
        sandbox
            .kopsan(words)
            .exits(1)
            .says(cause)
            .never_says("no cluster");
    }
    for command in [
        "",
        "prepare",
        "check",
        "plan",
        "fix",
        "undo",
        "watch",
        "endpoint",
        "cert",
        "cert inspect",
        "cert issue",
        "schema",
        "completions",
        "man",
    ] {
        sandbox
            .kopsan(&format!("{command} --help"))
            .exits(0)
            .says("Examples:\n")
            .says("Exit codes:\n");
    }
}

#[test]
fn completions_and_man_pages_know_the_flags() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "zsh", "fish", "powershell"] {
        sandbox
            .kopsan(&format!("completions {shell}"))
            .exits(0)
            .says("no-tls-server-name");
    }
    sandbox.kopsan("man").exits(0).says(".TH kopsan");
    sandbox.kopsan("man --out man1").exits(0);
    assert!(read(sandbox.path("work/man1/kopsan-fix.1")).contains(r"\-\-via"));
}

#[tokio::test]
async fn the_library_returns_the_findings_as_values() {
    use kopsan::report::FindingId;
    let world = World::broken("");
    let check = kopsan::Check::new()
        .cluster("demo.k8s.local")
        .terraform(world.path("work"))
        .state(&world.text("store"))
        .kubeconfig(world.kubeconfig_path())
        .offline();
    let report = check.clone().run().await.unwrap();
    let ids: Vec<_> = report.clusters[0]
        .findings
        .iter()
        .map(|finding| finding.id)
        .collect();
    assert_eq!(
        (report.exit_code(), &ids[..2]),
        (
            2,
            &[FindingId::ServerUnresolvable, FindingId::SanMissing][..]
        )
    );
    assert!(
        check
            .endpoint("a b")
            .run()
            .await
            .unwrap_err()
            .to_string()
            .starts_with("endpoint: ")
    );
}
