//! A Kubernetes ingress control plane for Envoy.

fn main() {}
