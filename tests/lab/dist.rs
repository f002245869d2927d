//! What `lab/dist` builds.
