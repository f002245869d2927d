//! Each source fails in each way, under each output format.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use super::last_line;
use crate::support::aws::{query_error, s3_error};
use crate::support::http::{self, Request, Response};
use crate::support::{Ran, World, read, write};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Refused,
    TimedOut,
    CutShort,
    Empty,
}

const WAYS: [Way; 4] = [Way::Refused, Way::TimedOut, Way::CutShort, Way::Empty];
const FORMATS: [&str; 5] = ["text", "json", "junit", "github", "prometheus"];

/// Breaks a source, and returns the flags that make kopsan read it.
type Break = fn(&World, Way) -> String;

/// Each source by its name in the report, and by its words in the last line.
const SOURCES: [(&str, &str, Break); 7] = [
    ("aws", "AWS", |world, way| {
        service(world, way, "ELASTIC_LOAD_BALANCING")
    }),
    ("store", "state store", |world, way| {
        service(world, way, "S3")
    }),
    ("terraform", "Terraform", |world, way| {
        file(&world.path("work/terraform.tfstate"), way)
            + if way == Way::Empty {
                "--terraform terraform.tfstate"
            } else {
                ""
            }
    }),
    ("terraform", "Terraform", pulled_state),
    ("kubeconfig", "kubeconfig", |world, way| {
        file(&world.kubeconfig_path(), way) + "--kubeconfig ~/home/.kube/config"
    }),
    ("server", "", server),
    ("dns", "", dns),
];

fn service(world: &World, way: Way, name: &str) -> String {
    let answer = move |request: &Request| match way {
        Way::Refused if request.form.contains_key("Action") => query_error(403, "ExpiredToken"),
        Way::Refused => s3_error(400, "ExpiredToken"),
        Way::TimedOut => loop {
            std::thread::park();
        },
        Way::CutShort => {
            let start = match request.form.get("Action") {
                Some(action) => {
                    format!("<{action}Response><{action}Result><LoadBalancerDescriptions><member>")
                }
                None => "<ListBucketResult><Contents><Key>demo".to_owned(),
            };
            Response::new(200, start)
        }
        Way::Empty => Response::new(200, ""),
    };
    let url = format!("http://127.0.0.1:{}", http::serve(answer));
    world.set(&format!("AWS_ENDPOINT_URL_{name}"), &url);
    String::new()
}

/// A file cannot time out, and root may read any. A link to itself is refused to everyone.
fn file(path: &Path, way: Way) -> String {
    let text = read(path);
    match way {
        Way::Refused | Way::TimedOut => {
            fs::remove_file(path).unwrap();
            std::os::unix::fs::symlink(path, path).unwrap();
        }
        Way::CutShort => write(path, &text[..text.len() / 2]),
        Way::Empty => write(path, ""),
    }
    String::new()
}

fn pulled_state(world: &World, way: Way) -> String {
    let script = match way {
        Way::Refused => "exit 1",
        Way::TimedOut => "exec sleep 600",
        Way::CutShort => "head -c 500 terraform.tfstate",
        Way::Empty => "true",
    };
    write(world.path("pull"), format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(world.path("pull"), fs::Permissions::from_mode(0o755)).unwrap();
    let limit = if way == Way::TimedOut {
        "--timeout 20ms"
    } else {
        ""
    };
    format!("--pull-state=../pull {limit}")
}

fn server(world: &World, way: Way) -> String {
    world.dns.set(&world.cluster.lb, &["127.0.0.3"]);
    let answer = move |mut stream: std::net::TcpStream| match way {
        Way::TimedOut => std::io::copy(&mut stream, &mut std::io::sink()).map(drop),
        Way::CutShort => std::io::Write::write_all(&mut stream, b"\x16\x03\x03\x10\x00\x02"),
        Way::Refused | Way::Empty => Ok(()),
    };
    if way != Way::Refused {
        http::listen(&format!("127.0.0.3:{}", world.server.port), answer);
    }
    String::new()
}

fn dns(world: &World, way: Way) -> String {
    let socket = Arc::new(std::net::UdpSocket::bind("127.0.0.1:0").unwrap());
    world.set(
        "KOPSAN_DNS_SERVER",
        &socket.local_addr().unwrap().to_string(),
    );
    std::thread::spawn(move || {
        let mut query = [0; 512];
        while let Ok((length, client)) = socket.recv_from(&mut query) {
            // The query goes back as a reply with no records, or with the code REFUSED.
            query[2..4].copy_from_slice(&[0x81, if way == Way::Refused { 0x85 } else { 0x80 }]);
            let _ = match way {
                Way::TimedOut => continue,
                Way::CutShort => socket.send_to(&query[..14], client),
                Way::Refused | Way::Empty => socket.send_to(&query[..length], client),
            };
        }
    });
    String::new()
}

/// Whether a person or a program that reads only this output would see nothing wrong.
fn looks_healthy(ran: &Ran, format: &str, name: &str, words: &str) -> bool {
    let has = |text: &str| ran.stdout.contains(text);
    let is_failing = ran.code != 0;
    match format {
        "text" if is_failing => has("No errors") || has("0 to repair, 0 failed.\n"),
        "text" => !last_line(ran).contains(words) || has("No errors."),
        "json" => {
            let report = ran.report();
            let sources = report["clusters"][0]["sources"]
                .as_array()
                .into_iter()
                .flatten();
            let mut own = sources.filter(|source| source["name"] == name);
            let is_named = own.any(|source| source["error"].is_string());
            !(is_named || report["error"].is_string() || has(r#""severity": "error""#))
        }
        "junit" if is_failing => !has("<error") && !has("<failure"),
        "junit" => {
            let xml = roxmltree::Document::parse(&ran.stdout).unwrap();
            let case = format!("read {name}");
            let case = xml
                .descendants()
                .find(|node| node.attribute("name") == Some(&case));
            !case
                .unwrap()
                .children()
                .any(|node| node.has_tag_name("skipped"))
        }
        "github" if is_failing => !has("::error "),
        "github" => !has(&format!("::warning title=demo.k8s.local {name} not read")),
        _ if is_failing
            && (has(r#"severity="error""#) || has("kopsan_check_success{cluster=\"\"} 0")) =>
        {
            false
        }
        _ => !has(&format!("source=\"{name}\"}} 0\n")),
    }
}

fn try_all(name: &str, words: &str, fail: Break, way: Way) -> Vec<String> {
    let world = World::new("kops: 1.30.1, s3: true");
    let mut flags = fail(&world, way);
    if !flags.contains("--timeout") && (way == Way::TimedOut || name == "dns") {
        flags += " --timeout 2s";
    }
    let is_optional = matches!(name, "aws" | "store");
    let runs = FORMATS.map(|format| [(format, ""), (format, "--all")]);
    let runs = runs.into_iter().flatten().chain([("text", "--strict")]);
    let start = |(format, scope)| {
        let child = world
            .command(&format!("check {flags} {scope} -o {format}"))
            .spawn();
        (format, scope, child.unwrap())
    };
    let mut wrong = Vec::new();
    for (format, scope, child) in runs.map(start).collect::<Vec<_>>() {
        let ran = Ran::of(child.wait_with_output().unwrap());
        let is_code_right = match (is_optional, scope) {
            (true, "") => ran.code == 0,
            (true, _) => ran.code == 1,
            // An empty kubeconfig is valid, and a fleet need not have an entry for each cluster.
            (false, "--all") if (name, way) == ("kubeconfig", Way::Empty) => continue,
            (false, _) => ran.code != 0,
        };
        if !is_code_right || looks_healthy(&ran, format, name, words) {
            wrong.push(format!("{name} {way:?} {flags} {scope} -o {format}: {ran}"));
        }
    }
    wrong
}

#[test]
fn no_source_that_fails_in_any_way_reads_as_healthy() {
    let mut wrong = Vec::new();
    for (name, words, fail) in SOURCES {
        wrong.extend(
            WAYS.into_iter()
                .flat_map(|way| try_all(name, words, fail, way)),
        );
    }
    let titles: Vec<_> = wrong.iter().filter_map(|one| one.lines().next()).collect();
    assert!(wrong.is_empty(), "{titles:#?}\n{}", wrong[0]);
}

#[test]
fn with_every_source_read_each_format_looks_healthy() {
    let world = World::new("kops: 1.30.1, s3: true");
    for format in FORMATS {
        let ran = world.kopsan(&format!("check -o {format}")).exits(0);
        for (name, words, _) in &SOURCES[..5] {
            assert!(looks_healthy(&ran, format, name, words), "{ran}");
        }
    }
}
