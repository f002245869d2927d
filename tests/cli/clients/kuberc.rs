//! kopsan runs a credential plugin only where kubectl would.

use std::os::unix::fs::PermissionsExt;

use crate::support::{Ran, TOKEN, World, base64, write};

const HEAD: &str = "apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\n";
const DENY: &str = "credentialPluginPolicy: DenyAll";

/// A world with two programs called `login`. Only the one in `bin` is on the `PATH`.
fn world() -> World {
    let world = World::new("");
    for folder in ["bin", "elsewhere"] {
        let program = world.path(folder).join("login");
        write(
            &program,
            format!("#!/bin/sh\necho {folder} >{}\nexit 1\n", world.text("ran")),
        );
        std::fs::set_permissions(program, PermissionsExt::from_mode(0o755)).unwrap();
    }
    world.set("PATH", &world.text("bin"));
    world
}

/// Reaches for a Secret as a user with this plugin and `more`. Returns the folder of what ran.
fn log_in(world: &World, plugin: &str, more: &str) -> (String, Ran) {
    let exec =
        format!("exec: {{apiVersion: client.authentication.k8s.io/v1beta1, {plugin}}}{more}");
    let kubeconfig = world
        .kubeconfig()
        .replace(&format!("token: {TOKEN}"), &exec);
    let by_address = kubeconfig.replace(&world.cluster.lb, "127.0.0.1");
    write(
        world.path("management"),
        by_address.replace("~/", &world.text("")),
    );
    write(world.path("ran"), "");
    let ran = world
        .kopsan("check --kubeconfig ~/management --kubeconfig-secret default/demo --timeout 30s");
    (
        crate::support::read(world.path("ran")).trim().to_owned(),
        ran.exits(1),
    )
}

#[test]
fn the_policy_and_its_allowlist_decide_whether_a_plugin_runs() {
    let world = world();
    let allow = |entries: &str| {
        format!("credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [{entries}]")
    };
    let own_path = "login, env: [{name: PATH, value: ~/elsewhere}]";
    let table = [
        ("aliases: []".to_owned(), "login", "bin"),
        ("aliases: [".to_owned(), "login", "bin"),
        (
            "credentialPluginPolicy: AllowAll".to_owned(),
            "login",
            "bin",
        ),
        (DENY.to_owned(), "login", ""),
        (format!("{DENY}\naliases: ["), "login", ""),
        ("credentialPluginPolicy: allowall".to_owned(), "login", ""),
        ("credentialPluginPolicy: Allowlist".to_owned(), "login", ""),
        (
            "credentialPluginAllowlist: [{name: login}]".to_owned(),
            "login",
            "",
        ),
        (allow(""), "login", ""),
        (allow("{name: other}"), "login", ""),
        (allow("{name: other}, {name: login}"), "login", "bin"),
        (allow("{command: login}"), "login", "bin"),
        (allow("{command: login, name: other}"), "login", ""),
        (allow("{name: login}, {}"), "login", ""),
        (allow("{name: login}"), "~/bin/login", "bin"),
        (allow("{name: login}"), "./elsewhere/../bin/login", "bin"),
        (allow("{name: login}"), "~/elsewhere/login", ""),
        (allow("{name: login}"), own_path, "bin"),
        (allow("{name: ~/bin/login}"), "login", "bin"),
        (allow("{name: ~/bin/../bin/login}"), "login", ""),
        (allow("{name: ~/elsewhere/login}"), "login", ""),
    ];
    for (policy, command, expected) in table {
        let text = format!("{HEAD}{policy}\n").replace("~/", &world.text(""));
        write(world.path("home/.kube/kuberc"), text);
        let (folder, ran) = log_in(&world, &format!("command: {command}"), "");
        assert_eq!(folder, expected, "{policy}\n{command}\n{ran}");
        if expected.is_empty() {
            ran.says(".kube/kuberc").says("was not run");
        }
    }
}

#[test]
fn the_file_is_found_as_kubectl_finds_it_however_it_was_saved() {
    let world = world();
    let runs = || log_in(&world, "command: login", "").0 == "bin";
    assert!(runs());
    let denying = format!("{HEAD}{DENY}\n");
    for text in [
        format!("\u{feff}{}", denying.replace('\n', "\r\n")),
        format!("---\nkind: Other\n---\n{denying}"),
        r#"{"apiVersion": "kubectl.config.k8s.io/v1beta1", "kind": "Preference", "credentialPluginPolicy": "DenyAll"}"#.to_owned(),
    ] {
        write(world.path("home/.kube/kuberc"), &text);
        assert!(!runs(), "{text}");
    }
    write(world.path("allowing"), HEAD);
    for (variable, value, is_allowed) in [
        ("KUBERC", "off", true),
        ("KUBERC", "", false),
        ("KUBERC", &world.text("allowing"), true),
        ("KUBERC", &world.text("missing"), false),
        ("KUBECTL_KUBERC", "false", true),
        ("KUBECTL_KUBERC", "true", false),
    ] {
        world.set(variable, value);
        assert_eq!(runs(), is_allowed, "{variable}={value}");
        world.unset(variable);
    }
    std::fs::rename(world.path("home/.kube/kuberc"), world.path("denying")).unwrap();
    world.set("KUBERC", &world.text("denying"));
    assert!(!runs());
}

#[test]
fn a_user_with_a_client_certificate_needs_no_plugin() {
    let world = world();
    let admin = world.cluster.ca.admin(9);
    let (certificate, key) = (base64(&admin.pem), base64(admin.key.serialize_pem()));
    let more = format!("\n    client-certificate-data: {certificate}\n    client-key-data: {key}");
    assert_eq!(log_in(&world, "command: login", &more).0, "");
}
