//! `fix --via pod` on real kubelets, and the other clients that follow the load balancer.

mod secrets;
mod teammates;
