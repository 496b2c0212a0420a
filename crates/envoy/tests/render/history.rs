//! Any history ends in the bytes of a cold start.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use isoline_envoy::Layout;
use isoline_model::*;
use isoline_resource::ResourceId;

use crate::support::*;

const HOSTS: [&str; 6] = ["a.test", "b.test", "*.test", "x.b.test", "*.b.test", "*"];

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
}

fn run(layout: Layout, rng: &mut Rng) {
    let mut gateway = Gateway::laid_out(layout, []);
    gateway.forbids_idle_puts = false;
    let mut objects = BTreeMap::<usize, Object>::new();
    let mut world = World(0);
    for _ in 0..12 {
        if rng.u8(..3) == 0 {
            world = World(rng.u8(..32));
            gateway.govern(world.gateway());
        }
        let mut steps: Vec<_> = (0..rng.u8(1..8)).map(|_| (rng.usize(..14), true)).collect();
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
        run(Layout::Standard, &mut Rng::with_seed(seed));
    }
}

#[test]
fn incremental_equals_fresh_with_shards() {
    for seed in 0..20 {
        println!("seed {seed}");
        run(Layout::Sharded, &mut Rng::with_seed(seed));
    }
}
