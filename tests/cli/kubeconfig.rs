//! Kubeconfigs in the forms that people keep them, by client-go's rules.

use std::io::{BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};

use crate::support::{LB, World, base64, http, read, snapshot, write};

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn every_encoding_and_line_ending_is_kept() {
    let savers: [fn(&str) -> Vec<u8>; 6] = [
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| {
            utf16(
                &format!("\u{feff}{}", text.replace('\n', "\r\n")),
                u16::to_le_bytes,
            )
        },
        |text| utf16(&format!("\u{feff}{text}"), u16::to_be_bytes),
        |text| text.trim_end().into(),
        |text| {
            format!(
                "---\n{text}---\nclusters: [{{name: demo.k8s.local, cluster: {{server: x}}}}]\n"
            )
            .into()
        },
    ];
    let world = World::broken("");
    let original = world.kubeconfig();
    world.kopsan("fix --yes").exits(0);
    let repaired = world.kubeconfig();
    for save in savers {
        write(world.kubeconfig_path(), save(&original));
        world.kopsan("fix --yes").exits(0);
        assert_eq!(
            std::fs::read(world.kubeconfig_path()).unwrap(),
            save(&repaired)
        );
        world.kopsan("undo --yes").exits(0);
        assert_eq!(
            std::fs::read(world.kubeconfig_path()).unwrap(),
            save(&original)
        );
    }
}

#[test]
fn what_kubectl_cannot_load_is_refused_with_the_cause() {
    let world = World::new("");
    let good = world.kubeconfig();
    for (bytes, cause) in [
        (
            utf16(&good, u16::to_le_bytes),
            "UTF-16 without a byte order mark",
        ),
        ([good.as_bytes(), b"# caf\xe9\n"].concat(), "Latin-1"),
        (
            good.replace("name: other", "name: demo.k8s.local").into(),
            "duplicate cluster name",
        ),
        (
            good.replace("name: other", "name: no").into(),
            "line 6: name must be a string",
        ),
        (
            good.replace("kind: Config", "kind: Pod").into(),
            "kind must be Config",
        ),
        (
            good.replace("-data: LS0t", "-data: LS 0t").into(),
            "padded base64",
        ),
    ] {
        write(world.kubeconfig_path(), bytes);
        assert_eq!(
            world
                .json("fix --yes")
                .exits(1)
                .says(cause)
                .source("kubeconfig"),
            "failed"
        );
    }
    world
        .kopsan("check --kubeconfig missing.yaml")
        .exits(1)
        .says("missing.yaml");
}

#[cfg(unix)]
#[test]
fn in_a_list_the_owner_of_the_entry_is_edited_and_only_it_is_locked() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let world = World::broken("");
    let text = world.kubeconfig();
    let (clusters, rest) = text.split_at(text.find("contexts:").unwrap());
    write(world.path("real/ca.crt"), "not the one beside the link");
    write(world.path("list/ca.crt"), &world.cluster.ca.pem);
    write(
        world.path("real/owner"),
        clusters.replace(
            &format!("-data: {}", base64(&world.cluster.ca.pem)),
            ": ca.crt",
        ),
    );
    symlink("../real/owner", world.path("list/owner")).unwrap();
    let mode = |path: &str, mode| {
        std::fs::set_permissions(world.path(path), std::fs::Permissions::from_mode(mode)).unwrap()
    };
    for (name, content) in [("first", rest), ("first.lock", ""), ("shadowed", clusters)] {
        write(world.path("list").join(name), content);
    }
    mode("list/first", 0o444);
    mode("real/owner", 0o640);
    world.set(
        "KUBECONFIG",
        "../list/first::../list/missing:../list/owner:../list/shadowed:../list/first",
    );

    world.kopsan("fix --yes").exits(0);
    assert!(read(world.path("real/owner")).contains(LB) && world.path("list/owner").is_symlink());
    assert_eq!(
        world
            .path("real/owner")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o640
    );
    assert_eq!(
        [
            read(world.path("list/first")),
            read(world.path("list/shadowed")),
            world.kubeconfig()
        ],
        [rest, clusters, &text]
    );

    mode("real/owner", 0o440);
    world.kopsan("undo --yes").exits(1).says("is read-only");
}

#[test]
fn entries_are_found_by_context_name_or_server_and_context_narrows_them() {
    let world = World::new("");
    let entry = |name: &str, server: &str| {
        format!(
            "- {{name: {name}, cluster: {{server: '{server}', certificate-authority-data: {}}}}}\n",
            base64(&world.cluster.ca.pem)
        )
    };
    let clusters = [
        entry("renamed", "https://gone.example"),
        entry("by-server", "https://API.demo.k8s.local"),
        entry("unrelated", "https://gone.example"),
    ];
    let contexts = "contexts:\n- {name: demo.k8s.local, context: {cluster: renamed}}\n- {name: admin, context: {cluster: renamed}}\n- {name: b, context: {cluster: by-server}}\n";
    write(
        world.kubeconfig_path(),
        format!("clusters:\n{}{contexts}", clusters.concat()),
    );
    world
        .json("plan --context admin")
        .steps(&["edit-kubeconfig planned"])
        .says("renamed");
    world
        .kopsan("plan --context nonsense")
        .exits(1)
        .says("is not in the kubeconfig");
    world
        .json("fix --yes")
        .steps(&["edit-kubeconfig done"; 2])
        .exits(0);
    assert!(
        world.kubeconfig().contains(&clusters[2]) && world.kubeconfig().matches(LB).count() == 2
    );
}

#[test]
fn a_named_kubeconfig_must_have_the_cluster() {
    let world = World::new("");
    write(world.kubeconfig_path(), "# empty\n");
    world
        .json("check --kubeconfig ~/home/.kube/config")
        .finds(&["kubeconfig-invalid"]);
    world.json("check").finds(&[]);
    write(
        world.kubeconfig_path(),
        "contexts: [{name: demo.k8s.local, context: {cluster: deleted}}]",
    );
    world.json("check").finds(&["kubeconfig-invalid"]);
}

#[test]
fn a_server_without_a_scheme_gets_one_and_a_path_stays() {
    let world = World::new(&format!("server: '{LB}:@PORT@'"));
    world.json("check").finds(&["kubeconfig-invalid"]);
    world.kopsan("fix --yes").exits(0);
    let world = World::new("server: https://api.demo.k8s.local/prefix");
    world.kopsan("fix --yes").exits(0);
    assert!(
        world
            .kubeconfig()
            .contains(&(world.cluster.url(LB) + "/prefix\n"))
    );
}

#[test]
fn stdin_is_filtered_to_stdout_and_no_disk_is_touched() {
    let world = World::broken("kops: 1.25.4");
    let (original, disk) = (world.kubeconfig(), snapshot(world.path("")));
    let ran = world
        .piped("fix --yes --kubeconfig - --output json", &original)
        .exits(0);
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&ran.stderr).unwrap()["clusters"][0]["steps"][0]
            ["status"],
        "done"
    );
    assert_eq!(
        world
            .piped("fix --yes --kubeconfig -", &ran.stdout)
            .exits(0)
            .stdout,
        ran.stdout
    );
    world
        .piped("fix --kubeconfig -", &original)
        .exits(1)
        .says("Add --yes");
    world
        .piped("check --kubeconfig - --terraform -", "")
        .exits(1)
        .says("only one input");
    assert_eq!(snapshot(world.path("")), disk);
    world.kopsan("fix --yes").exits(0);
    assert_eq!(ran.stdout, world.kubeconfig());
}

/// A proxy that leads every host to `port` on loopback, and notes what it was asked.
fn proxy(port: u16, is_socks: bool) -> (u16, Arc<Mutex<Vec<String>>>) {
    let asked = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&asked);
    let own = http::listen("127.0.0.1:0", move |mut client| {
        let request = if is_socks {
            let mut buffer = [0; 512];
            let _ = client.read(&mut buffer)?;
            client.write_all(&[5, 0])?;
            let length = client.read(&mut buffer)?;
            client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
            String::from_utf8_lossy(&buffer[5..length - 2]).into_owned()
        } else {
            let request = http::read_request(&mut BufReader::new(&client))?;
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            format!(
                "{} {:?}",
                request.path,
                request.headers.get("proxy-authorization")
            )
        };
        log.lock().unwrap().push(request);
        http::relay(&client, &TcpStream::connect(("127.0.0.1", port))?)
    });
    (own, asked)
}

#[test]
fn behind_a_proxy_names_are_not_resolved() {
    for scheme in ["http://me:s3cret@", "socks5://"] {
        let world = World::new("server: public");
        let (port, asked) = proxy(world.server.port, scheme.starts_with("socks"));
        world.edit_kubeconfig(
            "    server: https://api.demo",
            &format!("    proxy-url: {scheme}127.0.0.1:{port}\n    server: https://api.demo"),
        );
        world
            .json("plan --strict")
            .steps(&[])
            .exits(0)
            .never_says("s3cret");
        assert!(world.dns.asked().is_empty());
        let asked = asked.lock().unwrap().join("\n");
        assert!(
            asked.contains("api.demo.k8s.local")
                && asked.contains(&base64("me:s3cret")) == scheme.starts_with("http")
        );
    }
}

#[test]
fn the_proxy_variables_apply_unless_no_proxy_matches() {
    let world = World::new("server: public");
    world.set(
        "https_proxy",
        &format!("127.0.0.1:{}", proxy(world.server.port, false).0),
    );
    world.json("check --no-aws").finds(&[]);
    world.set("NO_PROXY", "example.com, .k8s.local");
    world.json("check --no-aws").finds(&["server-unresolvable"]);
}
