//! Terraform as teams lay it out.
