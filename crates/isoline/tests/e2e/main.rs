//! The `isoline` binary between real Envoy, kube-apiserver and etcd. See `docs/testing.md`.

mod balance;
mod chart;
mod check;
mod cluster;
mod config;
mod demo;
mod explain;
mod faults;
mod features;
mod files;
mod oncall;
mod protect;
mod sharded;
mod streams;
mod support;
mod topology;
