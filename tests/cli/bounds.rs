//! Limits of this machine are never blamed on a cluster.
