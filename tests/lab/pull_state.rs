//! `--pull-state` with real OpenTofu and Terragrunt.
