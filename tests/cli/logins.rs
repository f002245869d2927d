//! Each way of logging in to AWS, and what is said when it fails.

use aws_lc_rs::digest;
use serde_json::json;

use crate::support::aws::{query_error, signature};
use crate::support::http::{self, Response};
use crate::support::pki::{Ca, ec_key};
use crate::support::{World, read, tls_config, write};

const START_URL: &str = "https://example.invalid/start";
const SESSION: &str = "arn:aws:iam::111122223333:user/ops";
const ROLE: &str = "role_arn = arn:aws:iam::111122223333:role/ops\nsource_profile = base\n";
const KEYS: &str = "aws_access_key_id = from-file\naws_secret_access_key = s\n";

/// A cluster whose load balancer and state store only AWS knows.
fn world_with(config: &str) -> World {
    let world = World::new("state: absent, s3: true");
    write(world.path("home/.aws/config"), config);
    world
}

fn write_cache(world: &World, folder: &str, hash: digest::Digest, token: serde_json::Value) {
    let name: String = hash
        .as_ref()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    write(
        world.path(&format!("home/.aws/{folder}/cache/{name}.json")),
        token.to_string(),
    );
}

fn sso_profile() -> String {
    format!(
        "sso_start_url = {START_URL}\nsso_region = us-east-1\nsso_account_id = 111122223333\nsso_role_name = Ops\n"
    )
}

fn write_sso_token(world: &World, key: &str, token: &str, expiry: &str) {
    let hash = digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, key.as_bytes());
    write_cache(
        world,
        "sso",
        hash,
        json!({"accessToken": token, "expiresAt": expiry}),
    );
}

/// SSO takes the token `good`, and STS lets anyone assume a role.
fn serve_logins(world: &World) {
    world.aws.script(|action, request, _| {
        if action.starts_with("AssumeRole") {
            let keys = "<AccessKeyId>from-role</AccessKeyId><SecretAccessKey>s</SecretAccessKey>\
                <SessionToken>t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration>";
            let body = format!("<{action}Response><{action}Result><Credentials>{keys}</Credentials></{action}Result></{action}Response>");
            return Some(Response::new(200, body));
        }
        let refusal = |status, kind| Response::new(status, "{}").with("x-amzn-errortype", kind);
        Some(match request.headers.get("x-amz-sso_bearer_token")?.as_str() {
            "good" => {
                let keys = json!({"accessKeyId": "from-sso", "secretAccessKey": "s", "sessionToken": "t", "expiration": 32_503_680_000_000_u64});
                Response::new(200, json!({"roleCredentials": keys}).to_string())
            }
            "another-role" => refusal(403, "ForbiddenException"),
            _ => refusal(401, "UnauthorizedException"),
        })
    });
}

/// The access key that the last request for tags was signed with.
fn key_used(world: &World) -> String {
    signature(world.aws.calls("DescribeTags").last().unwrap()).0
}

#[test]
fn an_sso_profile_wins_over_keys_in_the_environment() {
    let world = world_with(&format!("[profile work]\n{}", sso_profile()));
    serve_logins(&world);
    write_sso_token(&world, START_URL, "good", "2999-01-01T00:00:00Z");
    world.kopsan("check --profile work").exits(0);
    assert_eq!(key_used(&world), "from-sso");
    world.set("AWS_PROFILE", "work");
    world.kopsan("check").exits(0);
    assert_eq!(key_used(&world), "test");
}

#[test]
fn an_sso_session_that_is_missing_or_expired_names_the_profile_to_log_in_with() {
    let session = format!(
        "sso_session = corp\nsso_account_id = 111122223333\nsso_role_name = Ops\n\
         [sso-session corp]\nsso_start_url = {START_URL}\nsso_region = us-east-1\n"
    );
    for (settings, key) in [(sso_profile(), START_URL), (session, "corp")] {
        let world = world_with(&format!("[profile work]\n{ROLE}[profile base]\n{settings}"));
        serve_logins(&world);
        let asks_for_login = || {
            for profile in ["base", "work"] {
                world
                    .kopsan(&format!("check --profile {profile}"))
                    .exits(1)
                    .says("aws sso login --profile base")
                    .never_says("elasticloadbalancing");
            }
        };
        asks_for_login();
        write_sso_token(&world, key, "old", "2001-01-01T00:00:00Z");
        asks_for_login();
        write_sso_token(&world, key, "revoked", "2999-01-01T00:00:00Z");
        asks_for_login();
        write_sso_token(&world, key, "another-role", "2999-01-01T00:00:00Z");
        world
            .kopsan("check --profile work")
            .exits(1)
            .says("sso_role_name")
            .never_says("aws sso login");
        write_sso_token(&world, key, "good", "2999-01-01T00:00:00Z");
        world.kopsan("check --profile work").exits(0);
        assert_eq!(key_used(&world), "from-role");
    }
}

#[test]
fn an_sso_portal_that_cannot_be_reached_is_not_an_expired_session() {
    let world = world_with(&format!("[profile work]\n{}", sso_profile()));
    write_sso_token(&world, START_URL, "good", "2999-01-01T00:00:00Z");
    let hangs_up = http::listen("127.0.0.1:0", |_| Ok(()));
    world.set("AWS_ENDPOINT_URL", &format!("http://127.0.0.1:{hangs_up}"));
    world
        .kopsan("check --profile work")
        .exits(1)
        .says("Check the network")
        .never_says("aws sso login");
}

#[test]
fn a_session_of_aws_login_is_used_and_its_expiry_names_that_command() {
    let world = world_with(&format!("[profile work]\nlogin_session = {SESSION}\n"));
    let save = |expiry: &str| {
        let keys = json!({"accessKeyId": "from-login", "secretAccessKey": "s", "sessionToken": "t", "accountId": "111122223333", "expiresAt": expiry});
        let key = ec_key().serialize_pem();
        let token = json!({"accessToken": keys, "tokenType": "aws_sigv4", "refreshToken": "r", "clientId": "c", "dpopKey": key});
        write_cache(
            &world,
            "login",
            digest::digest(&digest::SHA256, SESSION.as_bytes()),
            token,
        );
    };
    let asks_for_login = || {
        world
            .kopsan("check --profile work")
            .exits(1)
            .says("aws login --profile work")
            .never_says("sso");
    };
    asks_for_login();
    save("2001-01-01T00:00:00Z");
    asks_for_login();
    save("2999-01-01T00:00:00Z");
    world.kopsan("check --profile work").exits(0);
    assert_eq!(key_used(&world), "from-login");
}

#[test]
fn a_refused_role_is_blamed_on_mfa_only_if_the_profile_has_a_device() {
    let world = world_with(&format!(
        "[profile base]\n{KEYS}[profile plain]\n{ROLE}[profile work]\n{ROLE}mfa_serial = arn:aws:iam::111122223333:mfa/ops\n"
    ));
    world
        .aws
        .script(|action, _, _| (action == "AssumeRole").then(|| query_error(403, "AccessDenied")));
    world
        .kopsan("check --profile work")
        .exits(1)
        .says("MFA")
        .says(r#"eval "$(aws configure export-credentials --profile work --format env)""#)
        .never_says("these credentials need");
    world
        .kopsan("check --profile plain")
        .exits(1)
        .says("sts:AssumeRole")
        .never_says("MFA");
}

#[test]
fn a_role_is_assumed_once_and_with_no_region_anywhere() {
    let world = world_with(&format!("[profile base]\n{KEYS}[profile work]\n{ROLE}"));
    serve_logins(&world);
    std::fs::remove_dir_all(world.path("work")).unwrap();
    std::fs::create_dir(world.path("work")).unwrap();
    world.unset("AWS_REGION");
    let ran = world.json("check --profile work").exits(0);
    assert_eq!([ran.source("store"), ran.source("aws")], ["read"; 2]);
    assert_eq!(world.aws.calls("AssumeRole").len(), 1);

    world.unset("AWS_ACCESS_KEY_ID");
    world.set("AWS_PROFILE", "work");
    assert_eq!(world.json("check").exits(0).source("store"), "read");
}

#[cfg(unix)]
#[test]
fn a_credential_process_slower_than_the_timeout_runs_once_for_a_whole_repair() {
    let world = World::broken("state: absent, s3: true");
    let keys = json!({"Version": 1, "AccessKeyId": "from-process", "SecretAccessKey": "s"});
    write(
        world.path("login.sh"),
        format!("echo ran >>../runs; sleep 4; echo '{keys}'"),
    );
    write(
        world.path("home/.aws/config"),
        "[profile work]\ncredential_process = sh ../login.sh\n",
    );
    world
        .json("fix --yes --profile work --timeout 3s")
        .steps(&["edit-kubeconfig done", "store-certificate done"]);
    assert_eq!(key_used(&world), "from-process");
    assert_eq!(read(world.path("runs")), "ran\n");

    write(
        world.path("login.sh"),
        "echo ran >>../runs; echo the vault is locked >&2; exit 1",
    );
    world
        .kopsan("check --profile work")
        .exits(1)
        .says("credential_process failed")
        .says("aws sts get-caller-identity --profile work")
        .never_says("the vault is locked");
    assert_eq!(read(world.path("runs")), "ran\nran\n");

    // A store with keys of its own needs no login.
    world.set("S3_ENDPOINT", &world.aws.url);
    world.set("S3_ACCESS_KEY_ID", "own");
    world.set("S3_SECRET_ACCESS_KEY", "s");
    let ran = world.json("check --profile work --endpoint 127.0.0.1");
    assert_eq!(ran.source("store"), "read");
    assert_eq!(read(world.path("runs")), "ran\nran\n");
}

#[test]
fn a_profile_that_is_not_defined_is_named() {
    world_with(&format!("[profile base]\n{KEYS}"))
        .kopsan("check --profile wrok")
        .exits(1)
        .says("no profile wrok is defined");
}

#[test]
fn the_variables_choose_the_account_that_they_choose_for_kops() {
    let keys = |id: &str| KEYS.replace("from-file", id);
    let world = world_with(&format!(
        "[default]\n{}[profile a]\n{}[profile b]\n{}[profile both]\n{}{}",
        keys("default"),
        keys("a"),
        keys("b"),
        keys("both"),
        sso_profile()
    ));
    serve_logins(&world);
    write(world.path("work/token"), "t");
    world.unset("AWS_ACCESS_KEY_ID");
    world.unset("AWS_SECRET_ACCESS_KEY");
    let web_identity =
        "AWS_WEB_IDENTITY_TOKEN_FILE=token AWS_ROLE_ARN=arn:aws:iam::111122223333:role/ci";
    let mut wrong = Vec::new();
    for (variables, expected) in [
        ("", "default"),
        ("AWS_DEFAULT_PROFILE=b", "b"),
        ("AWS_PROFILE=a AWS_DEFAULT_PROFILE=b", "a"),
        ("AWS_PROFILE= AWS_DEFAULT_PROFILE=b", "b"),
        ("AWS_PROFILE=", "default"),
        ("AWS_PROFILE=both", "both"),
        ("AWS_ACCESS_KEY=old AWS_SECRET_KEY=s AWS_PROFILE=a", "old"),
        ("AWS_ACCESS_KEY_ID=half AWS_DEFAULT_PROFILE=b", "b"),
        (web_identity, "from-role"),
    ] {
        world.aws.state().calls.clear();
        let pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
        world.command("check").envs(pairs).output().unwrap();
        let used = world
            .aws
            .calls("DescribeTags")
            .pop()
            .map(|call| signature(&call).0);
        if used.as_deref() != Some(expected) {
            wrong.push((variables, used));
        }
    }
    assert_eq!(wrong, []);
    world.set("AWS_DEFAULT_PROFILE", "wrok");
    world.kopsan("check").says("no profile wrok is defined");
}

#[test]
fn the_role_that_kops_assumes_is_used_for_all_but_the_state_store() {
    let world = world_with("");
    serve_logins(&world);
    world.set("KOPS_AWS_ROLE_ARN", "arn:aws:iam::444455556666:role/kops");
    world.kopsan("check").exits(0);
    assert_eq!(key_used(&world), "from-role");
    assert_eq!(signature(&world.aws.calls("GetObject")[0]).0, "test");
    assert_eq!(world.aws.calls("AssumeRole").len(), 1);

    world
        .aws
        .script(|action, _, _| (action == "AssumeRole").then(|| query_error(403, "AccessDenied")));
    world
        .kopsan("check --region us-east-1")
        .exits(1)
        .says("KOPS_AWS_ROLE_ARN: sts:AssumeRole failed");
}

/// Puts the stand-in behind TLS, with a certificate from `ca`.
fn behind_tls(world: &World, ca: &Ca) {
    let tls = tls_config(&ca.server(&["127.0.0.1".to_owned()], 30, &ec_key()));
    let plain = world.aws.url.trim_start_matches("http://").to_owned();
    let port = http::listen("127.0.0.1:0", move |stream| {
        let acceptor = tokio_rustls::TlsAcceptor::from(tls.clone());
        stream.set_nonblocking(true)?;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_io()
            .build()?;
        runtime.block_on(async {
            let mut client = acceptor
                .accept(tokio::net::TcpStream::from_std(stream)?)
                .await?;
            let mut server = tokio::net::TcpStream::connect(&plain).await?;
            tokio::io::copy_bidirectional(&mut client, &mut server)
                .await
                .map(drop)
        })
    });
    world.set("AWS_ENDPOINT_URL", &format!("https://127.0.0.1:{port}"));
}

#[test]
fn a_ca_bundle_takes_the_place_of_the_systems_roots() {
    let world = world_with(&format!(
        "[profile base]\n{KEYS}[profile work]\n{ROLE}ca_bundle = ../ca.pem\n"
    ));
    serve_logins(&world);
    let ca = Ca::other();
    behind_tls(&world, &ca);
    let broken = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    let bundle = format!("\u{feff}{}{broken}", ca.pem.replace('\n', "\r\n"));
    write(world.path("ca.pem"), bundle);
    world.kopsan("check --profile work").exits(0);
    assert_eq!(key_used(&world), "from-role");

    let check = || world.kopsan("check --region us-east-1");
    check().exits(1).says("set AWS_CA_BUNDLE");
    world.set("AWS_CA_BUNDLE", "../ca.pem");
    check().exits(0);

    write(world.path("roots.pem"), &ca.pem);
    write(world.path("ca.pem"), Ca::other().pem);
    check().exits(1).says("invalid peer certificate");
    write(world.path("ca.pem"), broken);
    check()
        .exits(1)
        .says("ca.pem: this file holds no certificate");
    world.set("AWS_CA_BUNDLE", "absent.pem");
    check()
        .exits(1)
        .says("absent.pem: No such file")
        .says("AWS_CA_BUNDLE");
}
