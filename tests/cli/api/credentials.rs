//! Where credentials go, which ones, and what an API can cost that misbehaves.

use std::os::unix::fs::PermissionsExt;

use super::{ends_with, healthy};
use crate::support::http::{self, Response};
use crate::support::{Cert, TOKEN, TlsServer, World, base64, write};

const INLINE: &str = "token: token-that-must-never-be-shown";

fn authorizations(world: &World) -> Vec<String> {
    let calls = world.api.state().calls.clone();
    let mut all = Vec::from_iter(
        calls
            .iter()
            .map(|call| call.headers["authorization"].clone()),
    );
    all.dedup();
    all
}

/// A plugin that leaves `~/ran` behind.
fn with_plugin(world: &World, version: &str) {
    let script = format!(
        "#!/bin/sh\ntouch {}\necho '{{\"status\": {{\"token\": \"from-the-plugin\"}}}}'\n",
        world.text("ran")
    );
    write(world.path("plugin"), script);
    std::fs::set_permissions(world.path("plugin"), PermissionsExt::from_mode(0o755)).unwrap();
    let exec = format!(
        "exec: {{command: {}, apiVersion: client.authentication.k8s.io/{version}}}",
        world.text("plugin")
    );
    world.edit_kubeconfig(INLINE, &exec);
}

#[test]
fn nothing_reaches_a_server_that_the_entrys_ca_has_not_verified() {
    for scenario in [
        "served: [{ca: other}]",
        "served: [{days: -1}]",
        "served: [{}, {ca: other}]",
        "ca: other",
        "ca: absent",
        "ca: absent, entry: ['insecure-skip-tls-verify: true']",
        "entry: ['insecure-skip-tls-verify: true']",
    ] {
        let world = World::new(&format!("kops: 1.36.2, {scenario}"));
        // The system's roots are not the entry's.
        write(world.path("roots.pem"), &world.cluster.ca.pem);
        for command in ["check --login", "migrate", "check --all"] {
            world.kopsan(command);
        }
        assert_eq!(authorizations(&world), [""; 0], "{scenario}");
    }
    let world = healthy();
    world.kopsan("check");
    assert_eq!(authorizations(&world), [format!("Bearer {TOKEN}")]);
}

#[test]
fn a_server_that_changes_after_the_probe_gets_nothing() {
    let world = healthy();
    let [own, other] = ["own", "other"].map(|ca| {
        world.cluster.certificate(&Cert {
            ca: ca.into(),
            ..Cert::default()
        })
    });
    // The probe's four handshakes meet the last four.
    world
        .server
        .serve(&[other, own.clone(), own.clone(), own.clone(), own]);
    let ran = world.kopsan("check").exits(0);
    ends_with(ran, "could not read the API (GET /readyz)");
    assert_eq!(
        (world.server.connections(), authorizations(&world).len()),
        (5, 0)
    );
}

#[test]
fn a_redirect_is_not_followed() {
    let world = healthy();
    let other = TlsServer::start(&[world.cluster.certificate(&Cert::default())]);
    for place in [
        format!("https://127.0.0.1:{}/readyz", other.port),
        "/elsewhere".to_owned(),
    ] {
        world.api.state().calls.clear();
        world
            .api
            .script(move |_| Some(Response::new(307, "").with("Location", &place)));
        world.kopsan("check --strict").exits(1).says("answered 307");
        assert_eq!((other.connections(), world.api.state().calls.len()), (0, 1));
    }
}

#[test]
fn no_output_has_the_credentials_even_where_the_server_echoes_them() {
    let world = World::new("kops: 1.36.2, client_hours: 18");
    let key = world
        .kubeconfig()
        .split("client-key-data: ")
        .nth(1)
        .unwrap()[40..80]
        .to_owned();
    world.edit_kubeconfig(
        "client-key-data:",
        &format!("{INLINE}\n    client-key-data:"),
    );
    for (path, status) in [
        ("/none", 200),
        ("/readyz", 401),
        ("/readyz", 500),
        ("/api/v1/nodes", 200),
        ("/api/v1/nodes", 500),
    ] {
        world.api.script(move |request| {
            let echo = serde_json::json!({"message": request.headers["authorization"], "items": request.headers["authorization"]});
            (request.path == path).then(|| Response::new(status, echo.to_string()))
        });
        for format in ["text", "json", "junit"] {
            let ran = world
                .kopsan(&format!("check -vv -o {format}"))
                .says("Kubernetes request");
            ran.never_says(TOKEN)
                .never_says(&base64(TOKEN))
                .never_says(&key);
        }
    }
}

#[test]
fn a_plugin_runs_only_with_login() {
    let world = healthy();
    with_plugin(&world, "v1beta1");
    for command in ["check --strict", "fix --yes", "migrate", "plan --login"] {
        world.kopsan(command).exits(0);
    }
    ends_with(world.kopsan("check"), "only with --login");
    assert!(!world.path("ran").exists() && authorizations(&world).is_empty());
    ends_with(
        world
            .kopsan("check --login -vv")
            .never_says("from-the-plugin"),
        "No errors.",
    );
    assert_eq!(authorizations(&world), ["Bearer from-the-plugin"]);
}

#[test]
fn a_token_file_is_read_only_with_login() {
    for beside in ["", INLINE] {
        let world = healthy();
        // Whoever opens a pipe that nobody writes to never returns.
        world.run("mkfifo", "~/pipe").exits(0);
        world.edit_kubeconfig(
            INLINE,
            &format!("tokenFile: {}\n    {beside}", world.text("pipe")),
        );
        ends_with(world.kopsan("check --strict").exits(0), "only with --login");
        assert_eq!(authorizations(&world), [""; 0]);
        write(world.path("token"), "from-the-file\n");
        world.edit_kubeconfig("/pipe", "/token");
        world.kopsan("check --login").exits(0);
        assert_eq!(authorizations(&world), ["Bearer from-the-file"]);
    }
}

#[test]
fn a_password_and_an_auth_provider_are_never_used() {
    for user in [
        "username: admin\n    password: secret",
        "auth-provider: {name: oidc, config: {id-token: secret}}",
    ] {
        let world = World::new("");
        world.edit_kubeconfig(INLINE, user);
        world.kopsan("check --login --strict").exits(0);
        assert!(world.api.state().calls.is_empty());
    }
}

#[test]
fn a_plugin_that_kubectl_refuses_is_found_without_running_it() {
    for (version, words) in [
        ("v1alpha1", "1.24 removed"),
        ("v1", "interactiveMode"),
        ("v2", "none that kubectl knows"),
    ] {
        let world = healthy();
        with_plugin(&world, version);
        for flags in ["", "--offline", "--login"] {
            let ran = world
                .json(&format!("check {flags}"))
                .finds(&["kubeconfig-invalid"]);
            ran.says(words).advises(&["correct-exec-plugin"]);
        }
        assert!(!world.path("ran").exists());
    }
}

#[test]
fn a_refused_certificate_has_one_finding_and_an_export() {
    for (hours, id) in [(18, "credentials-refused"), (-1, "cert-expired")] {
        let world = World::new(&format!(
            "kops: 1.36.2, api: refuses, client_hours: {hours}"
        ));
        world.json("check").finds(&[id]).advises(&["kops export"]);
    }
}

#[test]
fn the_api_is_asked_through_the_entrys_proxy() {
    let world = healthy();
    let port = world.server.port;
    let proxy = http::listen("127.0.0.1:0", move |client| {
        http::read_request(&mut std::io::BufReader::new(&client))?;
        std::io::Write::write_all(&mut &client, b"HTTP/1.1 200 OK\r\n\r\n")?;
        http::relay(&client, &std::net::TcpStream::connect(("127.0.0.1", port))?)
    });
    // Only `--dns-server` knows the proxy, and only the proxy knows the server.
    world.dns.set("proxy.test", &["127.0.0.1"]);
    world.dns.set(&world.cluster.lb, &[]);
    world.edit_kubeconfig(
        "server:",
        &format!("proxy-url: http://proxy.test:{proxy}\n    server:"),
    );
    ends_with(world.kopsan("check --strict").exits(0), "No errors.");
    let asked = Vec::from_iter(world.api.state().calls.iter().map(|one| one.path.clone()));
    assert!(asked.contains(&"/readyz".to_owned()), "{asked:?}");
}

#[test]
fn an_api_that_hangs_or_never_ends_costs_one_timeout() {
    type Way = fn() -> Response;
    let ways: [(&str, Way, &str); 5] = [
        (
            "/readyz",
            || loop {
                std::thread::park()
            },
            "timed out",
        ),
        (
            "/api/v1/nodes",
            || loop {
                std::thread::park()
            },
            "timed out",
        ),
        (
            "/readyz",
            || Response::endless([b'x'; 4096]),
            "length limit exceeded",
        ),
        (
            "/api/v1/nodes",
            || Response::endless([b' '; 65536]),
            "GET /api/v1/nodes",
        ),
        (
            "/api/v1/nodes",
            || Response::new(200, r#"{"metadata": {"continue": "1"}, "items": [{}]}"#),
            "timed out",
        ),
    ];
    for (path, way, words) in ways {
        let world = healthy();
        world
            .api
            .script(move |request| (request.path == path).then(way));
        let ran = world
            .kopsan("check --strict --timeout 2s -v")
            .exits(1)
            .says(words);
        assert!(
            ran.stderr.matches("timed out\" elapsed").count() <= 1,
            "{ran}"
        );
        assert_eq!(world.server.connections(), 5);
    }
}
