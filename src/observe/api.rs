//! Asks the API with the credentials of a kubeconfig entry, over a connection that its own CA verifies.

use std::sync::Arc;

use time::OffsetDateTime;

use super::asked::{Asked, NO_ENTRY};
use super::observation::ProbedEntry;
use super::observer::Observer;
use super::source::Source;
use crate::model::Host;
use crate::sources::kube::{Credentials, Unsent, ask};
use crate::sources::kubeconfig::Entry;
use crate::sources::probe::Probe;

const NO_CREDENTIALS: &str = "the kubeconfig has no credentials that kopsan can send";

impl Observer {
    /// At the entry's own server, as kubectl would.
    pub(super) async fn ask_own_server(
        &self,
        entry: &Entry,
        probe: Option<&Probe>,
    ) -> Source<Arc<Asked>> {
        self.ask(entry, probe.zip(entry.verified_name())).await
    }

    /// Whether the client has credentials to send, and its own server was not fit for them.
    pub(crate) fn could_ask_elsewhere(&self, client: &ProbedEntry) -> bool {
        matches!(client.asked, Source::Skipped(_)) && self.credentials(&client.entry).is_ok()
    }

    /// `server` is a probe, and the name by which all that it met must verify.
    pub(crate) async fn ask(
        &self,
        entry: &Entry,
        server: Option<(&Probe, Host)>,
    ) -> Source<Arc<Asked>> {
        let (user, credentials) = match self.credentials(entry) {
            Ok(found) => found,
            Err(reason) => return Source::Skipped(reason.to_owned()),
        };
        let now = OffsetDateTime::now_utc();
        let verifies = |(probe, name): &(&Probe, Host)| {
            let chains = probe.chains();
            !chains.is_empty() && chains.iter().all(|one| one.verifies(&entry.cas, name, now))
        };
        let Some((probe, name)) = server.filter(verifies) else {
            return Source::Skipped("no server verifies against the kubeconfig's CA".to_owned());
        };
        let origin = entry.origin.as_ref().map(ToString::to_string);
        let key = (
            origin,
            entry.name.clone(),
            user.clone(),
            probe.target.clone(),
        );
        let asking = async {
            let (server, timeout) = (&probe.target.address, self.options.network.timeout());
            let connectors = probe.connectors(&name, &entry.cas);
            let reply = Box::pin(ask(credentials, entry, server, &connectors, timeout)).await;
            let asked = |reply| Asked {
                server: server.clone(),
                user,
                reply,
            };
            Source::of(reply.map(asked).map(Arc::new), false)
        };
        self.asked.get(key, asking).await
    }

    /// The user to ask as: that of the current context, or else the first who can be. The error says why there is none.
    fn credentials(&self, entry: &Entry) -> Result<(String, Credentials), &'static str> {
        let options = &self.options;
        let vetoes = [
            self.why_not_probed(),
            options.no_api.then_some("--no-api"),
            options.skips_api.then_some("this command does not ask it"),
            (entry.origin.is_none() && self.inputs.pod.is_none()).then_some(NO_ENTRY),
            (!entry.problems.is_empty()).then_some("kubectl would refuse the kubeconfig's entry"),
            (entry.cas.is_empty()).then_some("the kubeconfig's entry has no CA to verify it with"),
        ];
        if let Some(veto) = vetoes.into_iter().flatten().next() {
            return Err(veto);
        }
        let Some(kubeconfig) = self.kubeconfig_of(entry) else {
            return match options.login {
                true => Ok((
                    "the pod's service account".to_owned(),
                    Credentials::ServiceAccount,
                )),
                false => Err("the pod's token is sent only with --login"),
            };
        };
        let has_current = entry.users.iter().any(|user| user.is_current);
        let mut reason = NO_CREDENTIALS;
        for context in entry
            .contexts
            .iter()
            .take(if has_current { 1 } else { usize::MAX })
        {
            let name = kubeconfig.user_of_context(context).unwrap_or_default();
            let mut users = entry.users.iter();
            if users.any(|user| user.name == name && user.plugin_defect.is_some()) {
                continue;
            }
            match Credentials::of(&kubeconfig, entry, context, options.login) {
                Ok(credentials) => return Ok((name.to_owned(), credentials)),
                Err(Unsent::NeedsLogin) => {
                    reason = "an exec plugin or a tokenFile is used only with --login"
                }
                Err(Unsent::Unusable) => {}
            }
        }
        Err(reason)
    }
}
