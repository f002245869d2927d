//! A marked secret goes into every flag, variable and kubeconfig field, in each form that people
//! paste one. It must be in no output, saved plan or journal.

#[cfg(target_os = "linux")]
mod acl;
#[cfg(unix)]
mod programs;

use std::process::Command;

use crate::support::pki::ec_key;
use crate::support::{LB, Ran, TOKEN, World, base64, snapshot, write};

const MARK: &str = "Mk7Secret9Zq";

/// A value, and the parts of it that must not be seen.
struct Secret {
    value: String,
    marks: Vec<String>,
}

impl Secret {
    fn marked(value: String) -> Self {
        Self {
            value,
            marks: vec![MARK.to_owned()],
        }
    }

    /// The content of a file: a key as PEM, on one line and as base64; a kubeconfig; a token.
    fn contents() -> Vec<Self> {
        let key = ec_key();
        let pem = key.serialize_pem();
        let part = |text: &str, from: usize| vec![text[from..from + 16].to_owned()];
        let (encoded, der) = (base64(&pem), base64(key.serialize_der()));
        let private = |value: String| Self {
            value,
            marks: part(&der, 66),
        };
        vec![
            private(pem.clone()),
            private(pem.replace('\n', " ")),
            private(der.clone()),
            Self {
                marks: part(&encoded, 120),
                value: encoded,
            },
            Self::marked(format!(
                "apiVersion: v1\nusers:\n- name: me\n  user:\n    token: {MARK}\n"
            )),
            Self::marked(format!(
                "eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJzeXN0ZW0ifQ.{MARK}"
            )),
        ]
    }

    /// URLs that lead to `host`.
    fn urls(scheme: &str, host: &str) -> Vec<Self> {
        [
            format!("{scheme}://me:{MARK}@{host}"),
            format!("{scheme}://me:{MARK}/x,y@{host}"),
            format!("{scheme}://{host}/?token={MARK}"),
        ]
        .map(Self::marked)
        .into()
    }

    fn all(world: &World) -> Vec<Self> {
        let host = format!("127.0.0.1:{}", world.server.port);
        Self::contents()
            .into_iter()
            .chain(Self::urls("https", &host))
            .collect()
    }

    /// Notes each place where a run, or a file that it wrote, shows the secret.
    fn search(&self, world: &World, place: &str, mut command: Command, leaks: &mut Vec<String>) {
        let ran = Ran::of(command.env("RUST_LOG", "trace").output().unwrap());
        let files = snapshot(world.path("home/.local"))
            .into_values()
            .chain(std::fs::read(world.path("work/saved.json")));
        let texts = files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        for text in texts.chain([ran.stdout, ran.stderr]) {
            for line in text.lines() {
                let shows = |mark: &String| line.to_lowercase().contains(&mark.to_lowercase());
                if self.marks.iter().any(shows) {
                    leaks.push(format!("{place:.40}: {line:.400}"));
                }
            }
        }
    }
}

#[track_caller]
fn assert_none(leaks: &[String]) {
    assert!(
        leaks.is_empty(),
        "{} leaks:\n{}",
        leaks.len(),
        leaks.join("\n")
    );
}

/// Each command's flags, from its help, so that a new flag is covered.
fn flags(world: &World, command: &str) -> Vec<String> {
    let help = world.kopsan(&format!("{command} --help")).exits(0).stdout;
    let flag = regex::Regex::new(r"(?m)^ +(?:-\w, )?(--[a-z-]+)").unwrap();
    flag.captures_iter(&help)
        .map(|found| found[1].to_owned())
        .collect()
}

#[test]
fn in_any_flag() {
    let world = World::broken("");
    let (secrets, files) = (Secret::all(&world), world.files());
    let (mut leaks, mut tried) = (Vec::new(), Vec::new());
    for (command, needs) in [
        ("fix", "--yes --offline"),
        ("plan", "--offline"),
        ("undo", "--yes"),
        ("endpoint", "--offline"),
        ("cert inspect", ""),
        ("cert issue", ""),
        ("man", ""),
    ] {
        let mut new = flags(&world, command);
        new.retain(|flag| !tried.contains(flag) && flag != "--help");
        for (turn, secret) in secrets.iter().enumerate() {
            let mut spellings = vec![vec![secret.value.clone()]];
            for (index, flag) in new.iter().enumerate() {
                spellings.push(match (turn + index) % 2 {
                    0 => vec![flag.clone(), secret.value.clone()],
                    _ => vec![format!("{flag}={}", secret.value)],
                });
            }
            for arguments in spellings {
                let mut run = world.command(&format!("{command} -vv {needs}"));
                run.args(&arguments);
                secret.search(&world, command, run, &mut leaks);
            }
        }
        tried.extend(new);
    }
    assert_none(&leaks);
    assert!(tried.len() > 30 && world.files() == files, "{tried:?}");
}

#[test]
fn the_refusal_says_which_flag_and_why() {
    let world = World::broken("");
    let key = world.cluster.ca.key_pem();
    let run =
        |arguments: &[&str]| Ran::of(world.command("fix --yes").args(arguments).output().unwrap());
    run(&[&format!("--ca-key={key}")])
        .exits(1)
        .says("--ca-key: this value looks like the content of a file");
    let unquoted: Vec<_> = ["--ca-key"]
        .into_iter()
        .chain(key.split_whitespace())
        .collect();
    run(&unquoted)
        .exits(1)
        .says("--ca-key: this value looks like the content");
    let ran = run(&["-o", "json", "--kubeconfig", &world.kubeconfig()]).exits(1);
    assert!(
        ran.report()["error"]
            .as_str()
            .unwrap()
            .contains("--kubeconfig")
    );
    run(&["--endpoint", &format!("me:{MARK}@lb.example")])
        .exits(1)
        .says("password")
        .never_says(MARK);
}

#[test]
fn in_any_variable() {
    let world = World::broken("s3: true, state: absent");
    // Terraform would supply the region and the cluster's name.
    std::fs::remove_file(world.path("work/kubernetes.tf")).unwrap();
    world.set("S3_ACCESS_KEY_ID", "test");
    world.set("S3_SECRET_ACCESS_KEY", "test");
    let stand_in = world.aws.url.trim_start_matches("http://");
    let mut leaks = Vec::new();
    let mut try_each = |names: &str, secrets: &[Secret]| {
        for name in names.split_whitespace() {
            for secret in secrets {
                let mut run = world.command("plan -vv --out saved.json --timeout 1s");
                run.env(name, &secret.value);
                secret.search(&world, name, run, &mut leaks);
            }
        }
    };
    try_each(
        "KUBECONFIG KOPS_STATE_STORE KOPS_CLUSTER_NAME KOPSAN_DNS_SERVER KOPSAN_HOSTS_FILE S3_ENDPOINT
         AWS_PROFILE AWS_REGION AWS_CONFIG_FILE AWS_SHARED_CREDENTIALS_FILE",
        &Secret::all(&world),
    );
    try_each(
        "HOME XDG_STATE_HOME TF_WORKSPACE TF_DATA_DIR S3_REGION KOPS_STATE_S3_ACL NO_PROXY",
        &Secret::contents()[..4],
    );
    // The SDK passes over an endpoint that it cannot parse, so these get only one that it can.
    try_each(
        "AWS_ENDPOINT_URL AWS_ENDPOINT_URL_S3 HTTPS_PROXY HTTP_PROXY",
        &Secret::urls("http", stand_in)[..1],
    );
    try_each(
        "AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN S3_SECRET_ACCESS_KEY",
        &[Secret::marked(MARK.to_owned())],
    );
    let secret = &Secret::contents()[0];
    for (name, words) in [
        ("KOPSAN_HOSTS_FILE", "check --help"),
        ("AWS_PROFILE", "fix --yes -vv"),
        ("KOPS_STATE_S3_ACL", "fix --yes -vv --san more.example"),
    ] {
        let mut run = world.command(words);
        run.env(name, &secret.value);
        secret.search(&world, name, run, &mut leaks);
    }
    assert_none(&leaks);
}

/// Puts each secret into each of `fields`, in which `@` stands for it, in place of `old`.
fn in_fields(
    world: &World,
    old: &str,
    fields: &[&str],
    secrets: &[Secret],
    commands: &[&str],
) -> Vec<String> {
    let (original, mut leaks) = (world.kubeconfig(), Vec::new());
    assert!(original.contains(old));
    for field in fields {
        for secret in secrets {
            let new = field.replace('@', &serde_json::to_string(&secret.value).unwrap());
            write(world.kubeconfig_path(), original.replace(old, &new));
            for words in commands {
                secret.search(world, field, world.command(words), &mut leaks);
            }
            let _ = std::fs::remove_dir_all(world.path("home/.local"));
            let _ = std::fs::remove_file(world.path("work/saved.json"));
        }
    }
    write(world.kubeconfig_path(), original);
    leaks
}

#[test]
fn in_any_field_of_a_cluster() {
    let world = World::broken("kops: 1.25.4");
    let flags = format!("demo.k8s.local -vv --endpoint {}", world.cluster.url(LB));
    let commands = [
        format!("plan {flags} --out saved.json"),
        format!("fix --yes {flags} -o json"),
    ];
    let commands = [commands[0].as_str(), &commands[1]];
    let (secrets, server) = (Secret::all(&world), "server: https://api.demo.k8s.local");
    let beside = [
        "tls-server-name",
        "proxy-url",
        "insecure-skip-tls-verify",
        "extensions",
    ]
    .map(|key| format!("{server}\n    {key}: @"));
    let fields: Vec<_> = beside
        .iter()
        .map(String::as_str)
        .chain(["server: @"])
        .collect();
    let mut leaks = in_fields(&world, server, &fields, &secrets, &commands);
    let ca = format!(
        "certificate-authority-data: {}",
        base64(&world.cluster.ca.pem)
    );
    let fields = ["certificate-authority: @", "certificate-authority-data: @"];
    leaks.extend(in_fields(&world, &ca, &fields, &secrets, &commands));
    assert_none(&leaks);
}

#[test]
fn in_any_field_of_a_user_or_context() {
    let world = World::new(
        "kops: 1.25.4, server: 'https://127.0.0.1:@PORT@', entry: ['tls-server-name: kubernetes']",
    );
    // The second gives the kubeconfig to the Kubernetes client, which has messages of its own.
    let commands = [
        "check -vv --offline",
        "check demo.k8s.local -vv --no-aws --kubeconfig-secret default/demo",
    ];
    let certificate = format!(
        "client-certificate-data: {}",
        base64(world.cluster.ca.admin(9).pem)
    );
    let with_certificate =
        ["client-key", "client-key-data"].map(|key| format!("{certificate}\n    {key}: @"));
    let exec = "exec: {apiVersion: client.authentication.k8s.io/v1beta1, command:";
    let plugins = [
        "@}",
        "sh, args: [-c, 'echo \"$0$A\"; echo \"$0$A\" >&2', @], env: [{name: A, value: @}]}",
    ]
    .map(|rest| format!("{exec} {rest}"));
    let mut fields = vec![
        "token: @",
        "tokenFile: @",
        "username: me\n    password: @",
        "client-certificate: @",
        "client-certificate-data: @",
        "auth-provider: {name: oidc, config: {id-token: @}}",
    ];
    fields.extend(with_certificate.iter().chain(&plugins).map(String::as_str));
    let (token, secrets) = (format!("token: {TOKEN}"), Secret::contents());
    let mut leaks = in_fields(&world, &token, &fields, &secrets, &commands);
    fields.retain(|field| !field.starts_with("client-certificate: "));
    leaks.extend(in_fields(
        &world,
        &token,
        &fields,
        &[Secret::marked(MARK.to_owned())],
        &commands,
    ));
    for (old, field) in [
        ("user: demo.k8s.local", "user: @"),
        (
            "user: demo.k8s.local",
            "user: demo.k8s.local\n    namespace: @",
        ),
        ("cluster: demo.k8s.local", "cluster: @"),
        ("current-context: demo.k8s.local", "current-context: @"),
    ] {
        leaks.extend(in_fields(&world, old, &[field], &secrets, &commands));
    }
    assert_none(&leaks);
}

#[test]
fn a_server_that_stays_keeps_its_password_out_of_the_journal() {
    let world = World::broken("kops: 1.25.4, server: lb");
    world.edit_kubeconfig(&format!("https://{LB}"), &format!("https://me:{MARK}@{LB}"));
    let original = world.kubeconfig();
    world
        .json("fix --yes")
        .steps(&["edit-kubeconfig done"])
        .never_says(MARK);
    assert!(world.kubeconfig().contains(MARK));
    let journal = Vec::from_iter(snapshot(world.path("home/.local")).into_values()).concat();
    assert!(!journal.is_empty() && !String::from_utf8(journal).unwrap().contains(MARK));
    world.json("undo --yes").steps(&["edit-kubeconfig done"]);
    assert_eq!(world.kubeconfig(), original);
}

#[test]
fn an_edit_that_would_journal_a_secret_is_refused_and_the_advice_leads_past_it() {
    let (clean, password) = ("https://api.demo.k8s.local", format!("me:{MARK}@"));
    for (with_secret, cause) in [
        (
            format!("https://{password}api.demo.k8s.local"),
            "its server holds a password",
        ),
        (
            format!("{clean}\n    tls-server-name: https://{password}x"),
            "its tls-server-name holds a password",
        ),
    ] {
        let world = World::broken("");
        world.edit_kubeconfig(clean, &with_secret);
        let original = world.kubeconfig();
        world
            .json("plan")
            .exits(2)
            .steps(&["store-certificate planned"]);
        let fixed = world
            .json("fix --yes")
            .exits(2)
            .steps(&["store-certificate done"])
            .never_says(MARK);
        let refusals = fixed.cluster()["refusals"].to_string();
        assert!(refusals.contains(cause), "{fixed}");
        assert_eq!(world.kubeconfig(), original);
        let journal = Vec::from_iter(snapshot(world.path("home/.local")).into_values()).concat();
        assert!(!String::from_utf8(journal).unwrap().contains(MARK));

        let filtered = world.piped("fix --yes --kubeconfig -", &original).exits(0);
        assert!(filtered.stdout.contains(LB) && !filtered.stderr.contains(MARK));

        let checked = world.json("check").exits(2).never_says(MARK);
        let advice = checked.next_steps();
        assert_eq!(advice[..2], fixed.next_steps()[..2]);
        assert_eq!(advice[0], "remove-secret-from-entry");
        world.edit_kubeconfig(&with_secret, clean);
        let mut commands = advice
            .iter()
            .filter_map(|step| step.strip_prefix("kopsan "));
        let fix = commands.next().unwrap();
        world
            .json(&format!("{fix} --yes"))
            .steps(&["edit-kubeconfig done"])
            .exits(0);
    }
}

#[test]
fn a_refused_argument_cannot_command_a_terminal_or_a_ci_runner() {
    let world = World::new("");
    for text in [
        "x\n::error::y",
        "x\r::error::y",
        "##[error]y",
        "x\u{1b}[2Jy",
        "::error::y",
    ] {
        let flag = format!("--{text}");
        for arguments in [
            vec![text],
            vec!["check", text],
            vec!["check", &flag],
            vec!["check", "demo.k8s.local", text],
            vec!["check", "--output", text],
            vec!["check", "--timeout", text],
            vec!["check", "--san", text],
            vec!["check", "--state", &format!("gs://{text}")],
            vec!["check", "--kubeconfig", text],
        ] {
            let ran = Ran::of(world.command("").args(&arguments).output().unwrap()).exits(1);
            for line in ran.stdout.split('\n').chain(ran.stderr.split('\n')) {
                let is_live = line.trim_start().starts_with("::")
                    || line.contains("##[")
                    || line.contains(char::is_control);
                assert!(!is_live, "{arguments:?} gives {line:?}");
            }
        }
    }
}
