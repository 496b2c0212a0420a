//! How much memory the model would take, by the straight lines under "Sizing" in
//! docs/performance.md.

use hashbrown::{HashMap, HashSet};
use isoline_base::Str;
use isoline_model::{Cluster, GatewayId};
use serde::Serialize;

use super::usage;
use crate::world::World;

/// MiB at 1,000 hosts, and KiB for each further host.
type Line = (f64, f64);

/// What was measured together. Each line is given for plain hosts, for hosts with an ECDSA leaf,
/// and for hosts with an RSA chain.
struct Setup {
    layout: &'static str,
    statistics: &'static str,
    replica: [Line; 3],
    replica_peak: [Line; 3],
    envoy: [Line; 3],
}

const SETUPS: [Setup; 2] = [
    Setup {
        layout: "standard",
        statistics: "full",
        replica: [(26.0, 2.27), (28.0, 5.54), (35.0, 12.47)],
        replica_peak: [(27.0, 3.36), (32.0, 6.46), (44.0, 13.10)],
        envoy: [(145.0, 75.49), (224.0, 153.59), (273.0, 191.20)],
    },
    Setup {
        layout: "sharded",
        statistics: "lean",
        replica: [(26.0, 2.59), (28.0, 5.16), (36.0, 12.05)],
        replica_peak: [(26.0, 3.32), (33.0, 5.94), (42.0, 12.97)],
        envoy: [(106.0, 36.66), (172.0, 92.44), (235.0, 152.87)],
    },
];
/// For each stream of an Envoy with Contour's bootstrap, which opens one for each cluster and two
/// for each TLS host.
const STREAM_KIB: f64 = 1.56;
/// A key pair with more PEM than this is nearer to the RSA chain than to the ECDSA leaf.
const MOST_LEAF_BYTES: usize = 3000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Memory {
    pub hosts: usize,
    pub tls_hosts: usize,
    pub clusters: usize,
    pub estimates: Vec<Estimate>,
    pub stream_bytes_per_envoy: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Estimate {
    pub layout: &'static str,
    pub statistics: &'static str,
    pub replica_bytes: u64,
    pub replica_peak_bytes: u64,
    /// Of the gateway that has the most.
    pub envoy_bytes: u64,
}

/// What the Envoys of one gateway hold.
#[derive(Default)]
struct Load<'a> {
    /// Each with the index of its sort in a [`Setup`].
    hosts: HashMap<&'a Str, usize>,
    clusters: HashSet<&'a Cluster>,
}

impl Load<'_> {
    /// Each measured host had one cluster, so a cluster beyond those counts as a plain host.
    fn counts(&self) -> [usize; 3] {
        let mut counts = [self.clusters.len().saturating_sub(self.hosts.len()), 0, 0];
        self.hosts.values().for_each(|sort| counts[*sort] += 1);
        counts
    }
}

pub fn estimate(world: &World) -> Memory {
    let mut loads = HashMap::<&GatewayId, Load>::new();
    for contribution in &world.contributions {
        let load = loads.entry(&contribution.listener.gateway).or_default();
        load.clusters.extend(usage::clusters(contribution));
        let sizes =
            usage::host_certificates(contribution).map(|it| it.chain.len() + it.private_key.len());
        let sort = sizes.max().map_or(0, |size| if size > MOST_LEAF_BYTES { 2 } else { 1 });
        let known = load.hosts.entry(&contribution.host).or_default();
        *known = sort.max(*known);
    }
    let each: Vec<_> = loads.values().map(Load::counts).collect();
    let total = [0, 1, 2].map(|sort| each.iter().map(|counts| counts[sort]).sum());
    let estimate = |setup: &Setup| Estimate {
        layout: setup.layout,
        statistics: setup.statistics,
        replica_bytes: bytes(&setup.replica, total),
        replica_peak_bytes: bytes(&setup.replica_peak, total),
        envoy_bytes: each
            .iter()
            .chain([&[0; 3]])
            .map(|it| bytes(&setup.envoy, *it))
            .max()
            .unwrap_or(0),
    };
    let tls_hosts = total[1] + total[2];
    let clusters = loads.values().map(|load| load.clusters.len()).sum();
    Memory {
        hosts: loads.values().map(|load| load.hosts.len()).sum(),
        tls_hosts,
        clusters,
        estimates: SETUPS.iter().map(estimate).collect(),
        stream_bytes_per_envoy: ((clusters + 2 * tls_hosts) as f64 * STREAM_KIB * 1024.0) as u64,
    }
}

/// The cost of every host, on top of the largest fixed cost among their sorts.
fn bytes(lines: &[Line; 3], counts: [usize; 3]) -> u64 {
    let fixed = |&(at_thousand, each): &Line| at_thousand * 1024.0 - 1000.0 * each;
    let used = || lines.iter().zip(counts).filter(|(_, count)| *count > 0);
    let fixed = used().map(|(line, _)| fixed(line)).fold(fixed(&lines[0]), f64::max);
    let growing: f64 = used().map(|((_, each), count)| each * count as f64).sum();
    ((fixed + growing) * 1024.0) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A new run of the benchmark moves the figures a little. If by more, copy them to `SETUPS`.
    #[test]
    fn estimates_are_within_a_fifth_of_the_published_figures() {
        let page = include_str!("../../../../docs/performance.md");
        for Setup { layout, statistics, replica, replica_peak, envoy } in &SETUPS {
            let sorts = ["Plain HTTP", "TLS, ECDSA leaf", "TLS, RSA chain"].iter().enumerate();
            for (sort, hosts) in sorts {
                for (what, lines) in [
                    ("Isoline at rest", replica),
                    ("Isoline's peak", replica_peak),
                    ("Envoy", envoy),
                ] {
                    let start = format!("| {hosts} | {layout}, {statistics} | {what} |");
                    let row = page.lines().find_map(|line| line.strip_prefix(&start)).unwrap();
                    let at_6000 = row.split('|').nth(1).unwrap().replace([',', ' '], "");
                    let measured: f64 = at_6000.trim_end_matches("MiB").parse().unwrap();
                    let counts = [0, 1, 2].map(|it| if it == sort { 6000 } else { 0 });
                    let ratio = (bytes(lines, counts) >> 20) as f64 / measured;
                    assert!((0.8..1.2).contains(&ratio), "{start} {ratio}");
                }
            }
        }
    }
}
