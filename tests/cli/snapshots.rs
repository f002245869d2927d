//! Whole outputs of the binary, as text and as JSON. `INSTA_UPDATE=always cargo test snapshots`
//! rewrites them, and `git diff` is the review.

use std::sync::LazyLock;

use regex::Regex;

use crate::support::{Ran, World};

/// Replaces what differs from run to run.
pub fn masked(world: &World, text: &str) -> String {
    static VARYING: LazyLock<[(Regex, &str); 4]> = LazyLock::new(|| {
        [
            (r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", "[time]"),
            (r"\b\d{28}\b", "[id]"),
            (r"\b([0-9a-f]{64}|[0-9a-f]{16})\b", "[sha256]"),
            (r"([a-z\d]:|port )\d{5}\b", "${1}[port]"),
        ]
        .map(|(pattern, mask)| (Regex::new(pattern).unwrap(), mask))
    });
    let text = text.replace(&world.text(""), "/");
    let text = text.replace(env!("CARGO_MANIFEST_DIR"), "");
    VARYING.iter().fold(text, |text, (pattern, mask)| {
        pattern.replace_all(&text, *mask).into_owned()
    })
}

/// Compares one run with the snapshot called `name`.
#[track_caller]
pub fn assert_run(name: &str, world: &World, ran: &Ran) {
    let whole = format!("{}{}exit {}", ran.stdout, ran.stderr, ran.code);
    insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name, masked(world, &whole));
    });
}

#[test]
fn each_repair_and_its_undo() {
    for (name, scenario) in [
        ("kubeconfig", "kops: 1.25.4"),
        ("store", "s3: true"),
        ("dns-none", "kops: 1.36.2, class: Network, dns: None"),
        (
            "verification",
            "ca: absent, entry: ['insecure-skip-tls-verify: true']",
        ),
    ] {
        for format in ["text", "json"] {
            let world = World::broken(scenario);
            for (command, flags) in [("plan", ""), ("fix", "--yes"), ("undo", "--yes")] {
                let ran = world.kopsan(&format!("{command} {flags} --output {format}"));
                assert_run(&format!("repair-{name}-{command}-{format}"), &world, &ran);
            }
        }
    }
}
