//! `kopsan prepare`, judged by OpenTofu and Terraform.
