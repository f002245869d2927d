//! AWS as people log in to it.
