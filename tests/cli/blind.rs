//! Tests of blind.
