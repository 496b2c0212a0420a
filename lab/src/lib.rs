//! Real etcd, kube-apiserver, Envoy and backends for tests, in a network namespace of their own.
//!
//! ```text
//! #[test]
//! fn a_route_is_served() {
//!     isolated(async |lab| {
//!         let _pods = lab.backend(9000).await?;
//!         let cluster = lab.cluster().await?;
//!         cluster.install_crds().await?;
//!         cluster.apply(&manifest::service("default/web", 9000, &["10.244.0.1"])).await?;
//!         cluster.apply(PROXY).await?;
//!         let _isoline = lab.isoline(BINARY).cluster(&cluster).arg("--insecure").start().await?;
//!         let _envoy = lab.envoy(&lab.bootstrap(BINARY, &[]).await?).await?;
//!         eventually("the route works", async || lab.get("http://web.test/").echo().await).await?;
//!         Ok(())
//!     });
//! }
//! ```
//!
//! Every component is started by a method of [`Lab`], a `Lab` exists only inside a namespace, and
//! a component stops when its handle is dropped.

mod backend;
mod browser;
mod certificate;
mod client;
mod cluster;
mod connection;
mod dns;
mod envoy;
mod expired;
pub mod fixture;
mod hello;
mod isolation;
mod isoline;
mod lab;
pub mod manifest;
mod node;
mod peers;
mod process;
mod relay;
mod tap;
mod traffic;
mod volume;
mod wait;

pub use anyhow::{Context, Result, bail, ensure};
pub use backend::{Backend, Echo};
pub use browser::Browser;
pub use certificate::{Authority, Certificate};
pub use client::{Request, Response, TlsVersion};
pub use cluster::{Api, Cluster, User};
pub use envoy::Envoy;
pub use isolation::{isolated, isolated_main, isolated_with_each};
pub use isoline::{Isoline, Metrics, Serve};
pub use isoline_tools as tools;
pub use isoline_tools::GatewayCrds;
pub use lab::Lab;
pub use node::{Image, Node};
pub use peers::{Cast, Peers};
pub use process::{Finished, Process, Signal};
pub use relay::Relay;
pub use serde_json::{Value, json};
pub use tap::Tap;
pub use traffic::{Report, Traffic};
pub use wait::{DEADLINE, eventually, eventually_within};
