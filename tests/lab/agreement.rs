//! kopsan and kubectl over one table of certificates and kubeconfigs. openssl makes and serves them.

mod resolver;

use crate::lab::Lab;
use crate::support::{base64, read, write};

const CA: &str = "basicConstraints=critical,CA:TRUE;keyUsage=keyCertSign";
const LEAF: &str = "subjectAltName=DNS:api.demo.test,DNS:inside.demo.test,IP:127.0.0.1;extendedKeyUsage=serverAuth";
const EXPIRED: &str = "-not_before 20200101000000Z -not_after 20210101000000Z";
const ENTRY: &str = "server: https://api.demo.test:@PORT@\ncertificate-authority-data: @CA@";

/// One link of a chain: its key, its extensions, and more flags for `openssl x509`.
#[derive(Clone)]
struct Link(&'static str, String, &'static str);

#[derive(Clone)]
struct Case {
    name: &'static str,
    /// What both must say. kubectl's own verdict is asserted too, so that no case tests nothing.
    works: bool,
    /// kopsan says the opposite on purpose; `docs/kubeconfig.md` lists these.
    differs: bool,
    /// From the root down to the leaf.
    chain: Vec<Link>,
    entry: String,
    user: &'static str,
    save: fn(String) -> Vec<u8>,
}

fn case(name: &'static str, works: bool) -> Case {
    let chain = vec![Link("ec", CA.into(), ""), Link("ec", LEAF.into(), "")];
    Case {
        name,
        works,
        differs: false,
        chain,
        entry: ENTRY.into(),
        user: "{token: t}",
        save: String::into_bytes,
    }
}

impl Case {
    fn root(mut self, key: &'static str, extensions: &str, flags: &'static str) -> Self {
        self.chain[0] = Link(key, extensions.into(), flags);
        self
    }

    fn leaf(mut self, key: &'static str, extensions: &str, flags: &'static str) -> Self {
        *self.chain.last_mut().unwrap() = Link(key, extensions.into(), flags);
        self
    }

    fn names(self, names: &str) -> Self {
        self.leaf("ec", &format!("subjectAltName={names}"), "")
    }

    fn through(mut self, extensions: &str, flags: &'static str) -> Self {
        self.chain.insert(1, Link("ec", extensions.into(), flags));
        self
    }

    fn with(self, line: &str) -> Self {
        Self {
            entry: format!("{}\n{line}", self.entry),
            ..self
        }
    }

    fn swap(self, old: &str, new: &str) -> Self {
        Self {
            entry: self.entry.replace(old, new),
            ..self
        }
    }

    fn user(self, user: &'static str) -> Self {
        Self { user, ..self }
    }

    fn saved(self, save: fn(String) -> Vec<u8>) -> Self {
        Self { save, ..self }
    }

    fn differs(self) -> Self {
        Self {
            differs: true,
            ..self
        }
    }
}

fn certificates() -> Vec<Case> {
    vec![
        case("plain", true),
        case("RSA-2048", true)
            .root("rsa2048", CA, "")
            .leaf("rsa2048", LEAF, ""),
        case("RSA-1024 root", true).root("rsa1024", CA, ""),
        case("RSA-1024 leaf", true).leaf("rsa1024", LEAF, ""),
        case("Ed25519", true)
            .root("ed25519", CA, "")
            .leaf("ed25519", LEAF, ""),
        case("PSS signature", true).root("rsa2048", CA, "").leaf(
            "ec",
            LEAF,
            "-sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:32",
        ),
        case("SHA-1 on the leaf", false)
            .root("rsa2048", CA, "")
            .leaf("ec", LEAF, "-sha1"),
        case("SHA-1 on the root", true).root("rsa2048", CA, "-sha1"),
        case("expired root", false).root("ec", CA, EXPIRED),
        case("expired leaf", false).leaf("ec", LEAF, EXPIRED),
        case("leaf from the future", false).leaf(
            "ec",
            LEAF,
            "-not_before 20990101000000Z -not_after 21000101000000Z",
        ),
        case("root that is no CA", false).root("ec", "basicConstraints=CA:FALSE", ""),
        case("root without constraints", false).root("ec", "keyUsage=keyCertSign", ""),
        case("root that may not sign", false).root(
            "ec",
            "basicConstraints=CA:TRUE;keyUsage=digitalSignature",
            "",
        ),
        case("root for clients only", false).root(
            "ec",
            &format!("{CA};extendedKeyUsage=clientAuth"),
            "",
        ),
        case("negative serial on the leaf", false).leaf("ec", LEAF, "-set_serial -5"),
        case("negative serial on the root", false).root("ec", CA, "-set_serial -5"),
        case("24-byte serial", true).leaf(
            "ec",
            LEAF,
            "-set_serial 0x7f0102030405060708090a0b0c0d0e0f1011121314151617",
        ),
        case("leaf that is a CA", true).leaf("ec", &format!("{LEAF};basicConstraints=CA:TRUE"), ""),
        case("leaf for clients only", false).leaf(
            "ec",
            &LEAF.replace("serverAuth", "clientAuth"),
            "",
        ),
        case("unknown critical extension", false).leaf(
            "ec",
            &format!("{LEAF};1.2.3.4=critical,ASN1:NULL"),
            "",
        ),
        case("leaf as the trusted certificate", true).swap("@CA@", "@LEAF@"),
        case("another CA", false).swap("@CA@", "@OTHER@"),
        case("bundle with the CA last", true).swap("@CA@", "@BOTH@"),
        case("intermediate", true).through(CA, ""),
        case("expired intermediate", false).through(CA, EXPIRED),
        case("path too long", false)
            .root("ec", "basicConstraints=CA:TRUE,pathlen:0", "")
            .through(CA, ""),
        case("name constraint met", true).root(
            "ec",
            &format!("{CA};nameConstraints=permitted\\DNS:demo.test"),
            "",
        ),
        case("name constraint broken", false).root(
            "ec",
            &format!("{CA};nameConstraints=permitted\\DNS:other.test"),
            "",
        ),
        case("name missing", false).names("DNS:other.test"),
        case("name in the subject only", false).leaf("ec", "extendedKeyUsage=serverAuth", ""),
        case("upper-case name", true).names("DNS:API.Demo.TEST"),
        case("name with a trailing dot", false).names("DNS:api.demo.test."),
        case("wildcard", true).names("DNS:*.demo.test"),
        case("wildcard over two labels", false).names("DNS:*.test"),
        case("wildcard over one label", true)
            .names("DNS:*.test")
            .with("tls-server-name: a.test"),
        case("partial wildcard", false).names("DNS:a*.demo.test"),
        case("IP address", true).swap("api.demo.test", "127.0.0.1"),
        case("IP address as a DNS name", false)
            .names("DNS:127.0.0.1")
            .swap("api.demo.test", "127.0.0.1"),
    ]
}

fn kubeconfigs() -> Vec<Case> {
    fn utf16(text: String) -> Vec<u8> {
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    }
    vec![
        case("host with a trailing dot", true).swap("api.demo.test", "API.demo.test."),
        case("host that does not resolve", false).swap("api.demo.test", "inside.demo.test"),
        case("tls-server-name", true)
            .names("DNS:inside.demo.test")
            .with("tls-server-name: inside.demo.test"),
        case("wrong tls-server-name", false).with("tls-server-name: other.test"),
        case("no scheme", false).swap("https://", ""),
        case("path in the server", true).swap("@PORT@", "@PORT@/prefix"),
        case("Server for server", false).swap("server:", "Server:"),
        case("server twice", true).swap("server:", "server: https://gone.test\nserver:"),
        case("merge below a key", false).with("<<: {server: 'https://gone.test'}"),
        case("merge above a key", true)
            .swap("server:", "<<: {server: 'https://gone.test'}\nserver:"),
        case("folded server", true).swap("server: ", "server: >-\n  "),
        case("server that ends in a line break", false).swap("server: ", "server: |\n  "),
        case("no CA", false).swap("certificate-authority-data", "unknown-key"),
        case("CA in a relative file", true).swap("-data: @CA@", ": 0.crt"),
        case("CA in a missing file", false).swap("-data: @CA@", ": missing.crt"),
        case("CA as file and data", false).with("certificate-authority: 0.crt"),
        case("CA that is no PEM", false).swap("@CA@", "QUJD"),
        case("base64 with a line break", true).swap("@CA@", "\"\\n@CA@\""),
        case("base64 with a space", false).swap("@CA@", "\" @CA@\""),
        case("CA and insecure", false).with("insecure-skip-tls-verify: yes"),
        case("quoted boolean", false).with("insecure-skip-tls-verify: 'false'"),
        case("unknown proxy scheme", false).with("proxy-url: ftp://127.0.0.1:1"),
        case("CRLF and a byte order mark", true)
            .saved(|text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into()),
        case("UTF-16", true).saved(|text| utf16(format!("\u{feff}{text}"))),
        case("UTF-16 without a mark", false).saved(utf16),
        case("Latin-1", false).saved(|text| [text.as_bytes(), b"# \xe9\n"].concat()),
        case("second document", true).saved(|text| format!("{text}---\nkind: Pod\n").into()),
        case("another kind", false).saved(|text| format!("{text}kind: Pod\n").into()),
        case("number for a name", false)
            .saved(|text| text.replace("users:", "users:\n- name: 123").into()),
        case("cluster twice", false).saved(|text| {
            text.replace("clusters:", "clusters:\n- name: demo.test")
                .into()
        }),
        case("client certificate", true).user("{client-certificate: 1.crt, client-key: 1.key}"),
        case("client certificate without a key", false).user("{client-certificate: 1.crt}"),
        case("token and password", false).user("{token: t, username: u, password: p}"),
        case("verification off", true)
            .swap(
                "certificate-authority-data: @CA@",
                "insecure-skip-tls-verify: true",
            )
            .differs(),
        case("client key of another certificate", false)
            .user("{client-certificate-data: @LEAF@, client-key-data: @KEY@}")
            .differs(),
        case("exec plugin that fails", false)
            .user("{exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: 'false'}}")
            .differs(),
    ]
}

/// Makes `<n>.crt` and `<n>.key` for each link in the working folder, and serves the last.
fn serve(lab: &Lab, chain: &[Link], port: usize) {
    let mut script = String::new();
    for (number, Link(key, extensions, flags)) in chain.iter().enumerate() {
        write(
            lab.path(&format!("work/{number}.ext")),
            extensions.replace(';', "\n").replace('\\', ";"),
        );
        let algorithm = match key.strip_prefix("rsa") {
            Some(bits) => format!("RSA -pkeyopt rsa_keygen_bits:{bits}"),
            None if *key == "ec" => "EC -pkeyopt ec_paramgen_curve:P-256".to_owned(),
            None => key.to_string(),
        };
        let signer = number
            .checked_sub(1)
            .map_or("-key 0.key".to_owned(), |parent| {
                format!("-CA {parent}.crt -CAkey {parent}.key")
            });
        let name = if number + 1 == chain.len() {
            "api.demo.test".to_owned()
        } else {
            format!("ca{number}")
        };
        script += &format!(
            "openssl genpkey -algorithm {algorithm} -out {number}.key; openssl req -new -key {number}.key -subj /CN={name} -out csr
             openssl x509 -req -in csr {signer} -days 365 -extfile {number}.ext {flags} -out {number}.crt\n"
        );
    }
    lab.sh(&script);
    let last = chain.len() - 1;
    let between = if last > 1 { "-cert_chain 1.crt" } else { "" };
    lab.start("openssl", &format!("s_server -quiet -www -accept 127.0.0.1:{port} -cipher DEFAULT@SECLEVEL=0 -cert {last}.crt -key {last}.key {between}"));
    lab.await_port(&format!("127.0.0.1:{port}"));
}

#[test]
fn kopsan_reaches_kubectls_verdict() {
    let Some(lab) = Lab::enter("agreement::kopsan_reaches_kubectls_verdict") else {
        return;
    };
    lab.dns.set("api.demo.test", &["127.0.0.1"]);
    lab.set("KUBECONFIG", &lab.text("work/config"));
    let cases = [certificates(), kubeconfigs()].concat();
    let mut wrong = Vec::new();
    for (case, port) in cases.iter().zip(9000..) {
        serve(&lab, &case.chain, port);
        let (ca, other) = (read(lab.path("work/0.crt")), read(lab.path("roots.pem")));
        let (entry, user) = (case.entry.replace('\n', "\n    "), case.user);
        let contexts =
            "contexts:\n- {name: c, context: {cluster: demo.test, user: u}}\ncurrent-context: c";
        let text = format!("clusters:\n- name: demo.test\n  cluster:\n    {entry}\n{contexts}\nusers:\n- {{name: u, user: {user}}}\n")
            .replace("@PORT@", &port.to_string())
            .replace("@CA@", &base64(&ca))
            .replace("@LEAF@", &base64(read(lab.path("work/1.crt"))))
            .replace("@KEY@", &base64(read(lab.path("work/0.key"))))
            .replace("@OTHER@", &base64(&other))
            .replace("@BOTH@", &base64(other + &ca));
        write(lab.path("work/config"), (case.save)(text));

        let (kubectl, kopsan) = (lab.kubectl("get --raw /"), lab.kopsan("check --no-aws"));
        if (kubectl.code == 0, kopsan.code == 0) != (case.works, case.works != case.differs) {
            wrong.push(format!(
                "{}\nkubectl: {} {}\nkopsan: {kopsan}",
                case.name, kubectl.code, kubectl.stderr
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
    println!(
        "{} cases, of which {} differ on purpose",
        cases.len(),
        cases.iter().filter(|case| case.differs).count()
    );
}
