//! What is wrong with an exec plugin in a kubeconfig.

/// Why kubectl refuses an exec plugin, before it runs it or connects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PluginDefect {
    /// Kubernetes 1.24 removed `v1alpha1`.
    Alpha,
    UnknownVersion,
    /// `v1` requires `interactiveMode`.
    NoInteractiveMode,
}
