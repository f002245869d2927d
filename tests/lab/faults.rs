//! Failed writes on nodes and file systems.
