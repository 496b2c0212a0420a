//! Any history ends in the bytes of a cold start.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use isoline_base::{Key, Kind, ObjectRef};
use isoline_envoy::Layout;
use isoline_model::*;
use isoline_proto::envoy::config::listener::v3::Listener as WireListener;
use isoline_proto::envoy::config::route::v3::RouteConfiguration;
use isoline_resource::{ResourceId, ResourceType};
use prost::Message;

use crate::support::*;

const HOSTS: [&str; 6] = ["a.test", "b.test", "*.test", "x.b.test", "*.b.test", "*"];

/// The objects with lower numbers are HTTPProxies. The others are of every kind, on fewer ports.
const PROXIES: usize = 14;
const MIXED: Range<usize> = PROXIES..PROXIES + 20;

/// Decides the values that contributions share by name. They disagree while it changes.
#[derive(Clone, Copy, PartialEq)]
struct World(u8);

impl World {
    fn bit(self, bit: u8) -> usize {
        usize::from(self.0 >> bit & 1)
    }

    /// The same `seed` gives the same object in every world.
    fn contribution(self, object: usize, seed: u64) -> Contribution {
        let rng = &mut Rng::with_seed(seed);
        if object < PROXIES { self.of_proxy(object, rng) } else { self.of_any_kind(object, rng) }
    }

    fn of_any_kind(self, object: usize, rng: &mut Rng) -> Contribution {
        let listener = match rng.u8(..12) {
            0 => listener("tcp-53", "0.0.0.0:53", ListenerProtocol::Tcp),
            1 => listener("udp-53", "0.0.0.0:53", ListenerProtocol::Udp),
            2..4 => listener("ingress_http", "0.0.0.0:80", ListenerProtocol::Http),
            4..7 => listener("https-444", "0.0.0.0:444", ListenerProtocol::Https),
            _ => listener("ingress_https", "0.0.0.0:443", ListenerProtocol::Https),
        };
        let origin = |kind| ObjectRef::new(kind, Key::new("shop", format!("o{object}")));
        let host = HOSTS[rng.usize(..HOSTS.len())];
        let over = HOSTS.into_iter().filter(|it| host.ends_with(it.trim_start_matches('*')));
        let over = rng.choice(Vec::from_iter(over)).unwrap();
        let section = SectionRef { listener: listener.clone(), host: over.into() };
        let rank = Rank([rng.u32(..2)].into());
        match rng.u8(..12) {
            0..4 => section.open(origin(Kind::Gateway), self.section(listener.protocol, rng)),
            4..8 => {
                let routes = [Arc::new(forward(["/", "/a"][rng.usize(..2)], cluster("shop")))];
                section.routes(origin(Kind::HttpRoute), rank, host.into(), routes.into())
            }
            8..10 => {
                let backends = (0..rng.u32(..3)).map(|n| backend(cluster("db"), n + 1)).collect();
                let proxy = TcpProxy { passthrough: false, backends, refused: rng.u32(..2) };
                section.proxy(origin(Kind::TlsRoute), rank, host.into(), proxy)
            }
            10 => Contribution { listener, ..self.of_proxy(object, rng) },
            _ => {
                let origin = origin(Kind::Ingress);
                Contribution { listener, origin, policy: None, ..self.of_proxy(object, rng) }
            }
        }
    }

    fn section(self, protocol: ListenerProtocol, rng: &mut Rng) -> Section {
        let one = tls("one", ["1", "2"][self.bit(2)]);
        let tls = if rng.bool() { section_tls([one]) } else { section_tls([tls("two", "3"), one]) };
        match rng.u8(..8) {
            _ if protocol != ListenerProtocol::Https => Section::Plain,
            0 => Section::Closed,
            1 => Section::Passthrough,
            2 => Section::Terminate(tls),
            3 => Section::Https(SectionTls { client_validation: Some(any_client()), ..tls }),
            _ => Section::Https(tls),
        }
    }

    fn of_proxy(self, object: usize, rng: &mut Rng) -> Contribution {
        let protocols = [ListenerProtocol::Http, ListenerProtocol::Https];
        let listener = match rng.u8(..3) {
            0 => listener("ingress_http", ["0.0.0.0:80", "[::]:80"][self.bit(0)], protocols[0]),
            1 => listener("ingress_https", "0.0.0.0:443", protocols[1]),
            _ => listener("either", "0.0.0.0:8000", protocols[self.bit(1)]),
        };
        let tls = rng.bool().then(|| HostTls {
            min_version: [TlsVersion::V1_2, TlsVersion::V1_3][rng.usize(..2)],
            policy: Self::chain_policy(rng).map(Arc::new),
            ..[tls("one", ["1", "2"][self.bit(2)]), tls("two", "3")][rng.usize(..2)].clone()
        });
        let routes: Vec<_> = (0..rng.u8(..4)).map(|_| self.route(rng)).collect();
        let base = plain(&format!("o{object}"), HOSTS[rng.usize(..HOSTS.len())], routes);
        let policy = Self::host_policy(rng).map(Arc::new);
        Contribution { listener, tls, policy, rank: Rank([rng.u32(..2)].into()), ..base }
    }

    fn chain_policy(rng: &mut Rng) -> Option<ChainPolicy> {
        let fallback_certificate = Some(tls("fallback", "4").certificate);
        match rng.u8(..6) {
            0 => Some(ChainPolicy { fallback_certificate, ..Default::default() }),
            1 => Some(ChainPolicy {
                authorization: Some(authorization("own")),
                ..Default::default()
            }),
            _ => None,
        }
    }

    fn host_policy(rng: &mut Rng) -> Option<HostPolicy> {
        let backends = [backend(cluster("db"), 1)].into();
        let proxy = TcpProxy { passthrough: rng.bool(), backends, refused: 0 };
        let skip = Some(AuthorizationPolicy::Skip);
        match rng.u8(..10) {
            0 => Some(HostPolicy { tcp_proxy: Some(proxy), ..Default::default() }),
            1 => Some(HostPolicy { authorization: skip, ..Default::default() }),
            _ => None,
        }
    }

    fn gateway(self) -> GatewayPolicy {
        let context = AuthorizationPolicy::Check([("from".into(), "gateway".into())].into());
        let authorization = (self.bit(4) == 1).then(|| (authorization("global"), context));
        GatewayPolicy { authorization, ..Default::default() }
    }

    fn route(self, rng: &mut Rng) -> Route {
        let prefix = ["/", "/a", "/b"][rng.usize(..3)];
        let mut cluster = cluster(["web", "api", "img"][rng.usize(..3)]);
        cluster.target.port_name = ["http", ""][self.bit(3)].into();
        cluster.protocol = [UpstreamProtocol::Http1, UpstreamProtocol::H2c][rng.usize(..2)];
        let following = InternalRedirect {
            limit: None,
            statuses: Box::default(),
            cross_scheme: CrossScheme::Never,
            no_repeats: false,
        };
        let policy = match rng.u8(..16) {
            0..4 => return route(prefix, Action::RedirectToHttps),
            4 => ForwardPolicy { internal_redirect: Some(following), ..Default::default() },
            _ => return forward(prefix, cluster),
        };
        let backends = [backend(cluster, 1)].into();
        route(prefix, Action::Forward(Forward { backends, policy: Some(policy.into()) }))
    }
}

struct Object {
    seed: u64,
    world: World,
    contribution: Arc<Contribution>,
}

fn contents(gateway: &Gateway) -> BTreeMap<&ResourceId, (Vec<u8>, &[ResourceId])> {
    gateway.resources.iter().map(|(id, it)| (id, (it.body.to_vec(), &*it.needs))).collect()
}

/// Envoy refuses a domain that a table repeats, and a listener whose chains it cannot tell apart.
fn assert_is_unambiguous(gateway: &Gateway) {
    for (id, resource) in &gateway.resources {
        let body = &*resource.body.to_vec();
        let keys: Vec<_> = match id.kind {
            ResourceType::Routes => {
                let hosts = RouteConfiguration::decode(body).unwrap().virtual_hosts;
                hosts.into_iter().flat_map(|host| host.domains).collect()
            }
            ResourceType::Listener if !id.name.starts_with("udp") => {
                let chains = WireListener::decode(body).unwrap().filter_chains;
                assert!(!chains.is_empty(), "{id} has no chain");
                chains.iter().map(|it| format!("{} {:?}", it.name, it.filter_chain_match)).collect()
            }
            _ => continue,
        };
        assert_eq!(BTreeSet::from_iter(&keys).len(), keys.len(), "{id} has {keys:?}");
    }
}

fn assert_equals_fresh(
    gateway: &Gateway,
    (layout, world): (Layout, World),
    objects: &BTreeMap<usize, Object>,
    rng: &mut Rng,
) {
    let mut all: Vec<_> =
        objects.iter().map(|(&n, it)| it.world.contribution(n, it.seed)).collect();
    rng.shuffle(&mut all);
    let mut fresh = Gateway::laid_out(layout, []);
    fresh.govern(world.gateway());
    all.into_iter().for_each(|contribution| drop(fresh.add(contribution)));
    fresh.flush();
    assert!(
        contents(gateway) == contents(&fresh),
        "{:?}\n{:?}",
        gateway.resources,
        fresh.resources
    );
    assert_eq!(gateway.wanted, fresh.wanted);
    assert_is_unambiguous(gateway);
}

fn run(layout: Layout, numbers: Range<usize>, rng: &mut Rng) {
    let mut gateway = Gateway::laid_out(layout, []);
    gateway.forbids_idle_puts = false;
    let mut objects = BTreeMap::<usize, Object>::new();
    let mut world = World(0);
    for _ in 0..12 {
        if rng.u8(..3) == 0 {
            world = World(rng.u8(..32));
            gateway.govern(world.gateway());
        }
        let mut steps: Vec<_> =
            (0..rng.u8(1..8)).map(|_| (rng.usize(numbers.clone()), true)).collect();
        steps.extend(objects.iter().filter(|(_, it)| it.world != world).map(|(&n, _)| (n, false)));
        rng.shuffle(&mut steps);
        for (number, is_edit) in steps {
            let old = objects.remove(&number).inspect(|old| gateway.remove(&old.contribution));
            let seed = if is_edit {
                (rng.u8(..4) > 0).then(|| rng.u64(..))
            } else {
                old.map(|it| it.seed)
            };
            if let Some(seed) = seed {
                let contribution = gateway.add(world.contribution(number, seed));
                objects.insert(number, Object { seed, world, contribution });
            }
            if rng.u8(..3) == 0 {
                gateway.flush();
            }
        }
        gateway.flush();
        assert_equals_fresh(&gateway, (layout, world), &objects, rng);
    }

    objects.values().for_each(|object| gateway.remove(&object.contribution));
    gateway.flush();
    assert_equals_fresh(&gateway, (layout, world), &BTreeMap::new(), rng);
    let leaked = objects.values().filter(|it| Arc::strong_count(&it.contribution) > 1);
    assert_eq!(leaked.count(), 0);
}

#[test]
fn incremental_equals_fresh() {
    for seed in 0..100 {
        println!("seed {seed}");
        run(Layout::Standard, 0..PROXIES, &mut Rng::with_seed(seed));
    }
}

#[test]
fn incremental_equals_fresh_with_shards() {
    for seed in 0..20 {
        println!("seed {seed}");
        run(Layout::Sharded, 0..PROXIES, &mut Rng::with_seed(seed));
    }
}

#[test]
fn incremental_equals_fresh_with_sections() {
    for (layout, seeds) in [(Layout::Standard, 100), (Layout::Sharded, 20)] {
        for seed in 0..seeds {
            println!("{layout}, seed {seed}");
            run(layout, MIXED, &mut Rng::with_seed(seed));
        }
    }
}
