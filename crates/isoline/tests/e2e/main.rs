//! The `isoline` binary between real Envoy, kube-apiserver and etcd. See `docs/testing.md`.

mod balance;
mod cluster;
mod config;
mod demo;
mod faults;
mod features;
mod files;
mod protect;
mod sharded;
mod streams;
mod support;
mod topology;
