//! The POSIX shell that runs on a node, as root, and the reading of what it prints.
//!
//! Only a [`NodePath`], a digest, a number or base64 is ever put into a script. Each script is one
//! compound command, so a connection that drops halfway runs none of it.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::kops::{Inspection, Version};
use crate::model::HTTPS_PORT;
use crate::model::api_node::NodePath;
use crate::pki::{Certificate, Chain};
use crate::support::digest::Digest;

/// How long an API server gets to finish its requests before it is killed.
pub(super) const GRACE: Duration = Duration::from_secs(20);

/// The largest certificate file that is read. In base64 it still fits SSM's 24,000 characters of output.
pub(crate) const MAX_FILE_SIZE: usize = 16_000;

impl Inspection {
    pub(super) fn parse(output: &str) -> Result<Self, String> {
        // A login script may print anything around these lines.
        let field = |name: &str| {
            let prefix = format!("kopsan-{name}=");
            output
                .lines()
                .find_map(|line| line.trim().strip_prefix(&prefix))
                .unwrap_or_default()
        };
        let path = NodePath::try_from(field("path").to_owned())?;
        let content = BASE64_STANDARD
            .decode(field("file"))
            .ok()
            .and_then(|bytes| String::from_utf8(bytes).ok());
        let content = content.unwrap_or_default();
        if content.len() > MAX_FILE_SIZE {
            return Err(format!("{path} is larger than {MAX_FILE_SIZE} bytes"));
        }
        let chain = Chain::new(Certificate::all_in(content.as_bytes()));
        Ok(Self {
            chain: chain.ok_or_else(|| format!("{path} holds no PEM certificate"))?,
            path,
            port: field("port").parse().unwrap_or(HTTPS_PORT),
            kubernetes: Version::parse(field("image").rsplit(':').next().unwrap_or_default()),
            content,
        })
    }
}

pub(super) fn inspect() -> String {
    let script = r#"{
manifest=/etc/kubernetes/manifests/kube-apiserver.manifest
find_in_manifest() { grep -v '^ *#' "$manifest" 2>/dev/null | grep -o -E -e "$1" | head -n 1; }
file=$(find_in_manifest "--tls-cert-file=[^][:space:]\"',]+" | cut -d= -f2-)
for root in /srv/kubernetes /etc/srv/kubernetes; do
  for name in kube-apiserver/server.crt server.crt server.cert; do
    if [ -z "$file" ] && [ -f "$root/$name" ]; then file=$root/$name; fi
  done
done
if [ ! -f "$file" ]; then echo "no API server certificate was found${file:+ at $file}" >&2; exit 1; fi
if grep -q 'PRIVATE KEY' "$file" || ! grep -q 'BEGIN CERTIFICATE' "$file"; then
  echo "$file is not a file of certificates alone, so it was not read" >&2; exit 1
fi
echo
echo "kopsan-path=$file"
echo "kopsan-port=$(find_in_manifest '--secure-port=[0-9]+' | cut -d= -f2)"
echo "kopsan-image=$(find_in_manifest '(kube-apiserver(-a[a-z0-9]+)?|hyperkube[a-z0-9-]*):v?1[.][0-9]+[.][0-9]+')"
echo "kopsan-file=$(head -c $((limit + 1)) "$file" | base64 | tr -d '\n')"
}
"#;
    format!("limit={MAX_FILE_SIZE}\n{script}")
}

/// Removes every staged file first, so that no [`rename`] succeeds afterwards.
pub(super) fn cancel_and_inspect(path: &NodePath) -> String {
    format!(
        "{{\nif file=$(readlink -f {path}); then rm -f \"$file\".kopsan-* || exit 1; fi\n{}}}\n",
        inspect()
    )
}

pub(super) fn served(port: u16) -> String {
    format!(
        r#"{{
command -v openssl >/dev/null || {{ echo "openssl is not installed" >&2; exit 1; }}
timeout 10 openssl s_client -connect 127.0.0.1:{port} </dev/null 2>/dev/null |
  sed -n '/BEGIN CERTIFICATE/,/END CERTIFICATE/p'
}}
"#
    )
}

/// Writes the new file beside the old one, under a name that ends in `id`.
pub(super) fn stage(path: &NodePath, id: i128, content: &str) -> String {
    let (encoded, digest) = (BASE64_STANDARD.encode(content), Digest::of(content));
    format!(
        r#"{{
set -e
file=$(readlink -f {path})
new=$file.kopsan-{id}
trap 'rm -f "$new"' EXIT
rm -f "$file".kopsan-*
cp -p "$file" "$new"
echo {encoded} | base64 -d >"$new"
[ "$(sha256sum <"$new" | cut -d' ' -f1)" = {digest} ] || {{ echo "the new file was not written whole" >&2; exit 1; }}
sync "$new" 2>/dev/null || sync
trap - EXIT
}}
"#
    )
}

/// A plain rename: beside a hard-linked backup, kube-apiserver 1.34 did not reload.
pub(super) fn rename(path: &NodePath, id: i128, expected: &Digest) -> String {
    format!(
        r#"{{
set -e
file=$(readlink -f {path})
new=$file.kopsan-{id}
trap 'rm -f "$new"' EXIT
[ "$(sha256sum <"$file" | cut -d' ' -f1)" = {expected} ] || {{ echo "$file has changed since it was read" >&2; exit 1; }}
mv -f "$new" "$file"
sync "$(dirname "$file")" 2>/dev/null || sync
}}
"#
    )
}

/// Signals the process, which works alike under every container runtime.
pub(super) fn restart(path: &NodePath) -> String {
    let grace = GRACE.as_secs() - 5;
    format!(
        r#"{{
pids=
for process in /proc/[0-9]*; do
  case $(cat "$process/comm" 2>/dev/null) in kube-apiserver | hyperkube) ;; *) continue ;; esac
  [ "$(readlink "$process/ns/net")" = "$(readlink /proc/self/ns/net)" ] || continue
  if tr '\0' '\n' <"$process/cmdline" | grep -q -x -F -e --tls-cert-file={path}; then
    pids="$pids ${{process#/proc/}}"
  fi
done
[ -n "$pids" ] || {{ echo "no kube-apiserver process serves {path}" >&2; exit 1; }}
kill $pids
waited=0
while kill -0 $pids 2>/dev/null && [ $waited -lt {grace} ]; do sleep 1; waited=$((waited + 1)); done
kill -9 $pids 2>/dev/null || true
}}
"#
    )
}
