//! A connection sees the gateway that its certificate proves, and no other.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use isoline_proto::envoy::config::core::v3::{Locality, Node};
use isoline_proto::envoy::service::discovery::v3::DeltaDiscoveryRequest;
use isoline_resource::ResourceType::Endpoints;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ServerSessionMemoryCache, WebPkiClientVerifier};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio_rustls::TlsConnector;

use super::client::*;
use super::*;
use crate::GatewayTls;
use crate::protocol::tests::rig::{self, Rig};

const GATEWAYS: &str = "gateways.test";
const DEFAULT: &str = "default.test";
const UNKNOWN: &str = "14 this replica does not serve the certificate's Gateway, or not yet";

type Authority = CertifiedIssuer<'static, KeyPair>;

fn authority(name: &str) -> Authority {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(rcgen::DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

fn issue(by: &Authority, name: &str) -> (Vec<CertificateDer<'static>>, PrivateKeyDer<'static>) {
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new([name.into()]).unwrap().signed_by(&key, by).unwrap();
    (vec![certificate.der().clone()], key.serialize_der().try_into().unwrap())
}

#[allow(deprecated, reason = "the product runs on ring too")]
fn ring() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn roots(authorities: &[&Authority]) -> RootCertStore {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(authorities.iter().map(|it| it.der().clone()));
    roots
}

/// Here a certificate for `NAME.uid` is that of the gateway `NAME`, which is one letter.
fn uid_of(certificate: &CertificateDer<'_>) -> Option<isoline_base::Str> {
    let name = certificate.windows(5).find(|name| name.ends_with(b".uid"))?;
    Some(str::from_utf8(&name[..1]).ok()?.into())
}

struct World {
    server: Running,
    of_default: Authority,
    of_gateways: Authority,
}

impl World {
    /// The gateways `a` and `b` have the assignments `ea` and `eb`, and the default one has `e1`.
    ///
    /// Its TLS is as careless as can be: both sides share their sessions, and the default side
    /// trusts both CAs.
    async fn start(is_insecure: bool) -> Self {
        let (of_default, of_gateways) = (authority("default"), authority("gateways"));
        let sessions = ServerSessionMemoryCache::new(64);
        let configure = |trusted: &[&Authority], name| {
            let clients =
                WebPkiClientVerifier::builder_with_provider(roots(trusted).into(), ring());
            let (chain, key) = issue(trusted[0], name);
            let config = ServerConfig::builder_with_provider(ring());
            let config = config.with_safe_default_protocol_versions().unwrap();
            let config = config.with_client_cert_verifier(clients.build().unwrap());
            let mut config = config.with_single_cert(chain, key).unwrap();
            config.session_storage = sessions.clone();
            Arc::new(config)
        };
        let default = configure(&[&of_default, &of_gateways], DEFAULT);
        let gateways = configure(&[&of_gateways], GATEWAYS);
        let config = Arc::new(move || Some(gateways.clone()));
        let options = Options {
            tls: (!is_insecure).then(|| Arc::new(move || default.clone()) as crate::TlsSource),
            gateway_tls: Some(GatewayTls { server_name: GATEWAYS, config, uid_of }),
            zone_of_node: Some(Arc::new(|_| None)),
            gateway_limits: crate::Limits {
                shared_bytes: 10_000,
                ..Options::default().gateway_limits
            },
            ..Options::default()
        };
        let world = Self { server: Running::start(options, "e1").await, of_default, of_gateways };
        world.open("a");
        world.open("b");
        world
    }

    fn open(&self, uid: &str) {
        let cache = Cache::of_gateway(uid.into(), uid.into());
        cache.publish(changes(&format!("e{uid}")));
        self.server.gateways.open(cache);
    }

    fn connector(&self, by: &Authority, name: &str) -> TlsConnector {
        let config = ClientConfig::builder_with_provider(ring());
        let config = config.with_safe_default_protocol_versions().unwrap();
        let config = config.with_root_certificates(roots(&[&self.of_default, &self.of_gateways]));
        let (chain, key) = issue(by, name);
        Arc::new(config.with_client_auth_cert(chain, key).unwrap()).into()
    }

    async fn connect(&self, connector: &TlsConnector, server_name: &'static str) -> Option<Client> {
        let socket = connector.connect(server_name.try_into().unwrap(), self.server.socket().await);
        let (requests, connection) = h2::client::handshake(socket.await.ok()?).await.ok()?;
        tokio::spawn(connection);
        Some(Client(requests))
    }

    async fn envoy_of(&self, uid: &str) -> Client {
        let connector = self.connector(&self.of_gateways, &format!("{uid}.uid"));
        self.connect(&connector, GATEWAYS).await.unwrap()
    }
}

/// Claims to be of `b`, and asks for everything by name. `None` if it cannot even ask.
async fn ask(client: Option<Client>) -> Option<(Vec<String>, Call)> {
    let mut call = client?.try_call(DELTA_ADS).await.ok()?;
    let locality = Some(Locality { zone: "made-up".into(), ..Locality::default() });
    call.send(&DeltaDiscoveryRequest {
        node: Some(Node { id: "b".into(), cluster: "b".into(), locality, ..Node::default() }),
        type_url: Endpoints.type_url().into(),
        resource_names_subscribe: ["e1", "ea", "eb", "ec"].map(Into::into).into(),
        ..DeltaDiscoveryRequest::default()
    });
    let (mut found, mut answered) = (Vec::new(), 0);
    while answered < 4 {
        let DeltaResponse { resources, removed, .. } = call.next().await;
        answered += resources.len() + removed.len();
        found.extend(resources.into_iter().map(|resource| resource.name));
    }
    Some((found, call))
}

async fn seen_by(client: Option<Client>) -> Option<String> {
    ask(client).await.map(|(names, _)| names.join(" "))
}

#[tokio::test]
async fn only_the_certificate_decides_what_a_client_sees() {
    for is_insecure in [false, true] {
        let world = World::start(is_insecure).await;
        let World { of_default, of_gateways, .. } = &world;
        for (by, name, server_name, expected) in [
            (of_gateways, "a.uid", GATEWAYS, Some("ea")),
            (of_gateways, "b.uid", GATEWAYS, Some("eb")),
            (of_gateways, "envoy", GATEWAYS, None),
            (of_gateways, "a.uid", DEFAULT, None),
            (of_default, "envoy", DEFAULT, Some("e1").filter(|_| !is_insecure)),
            (of_default, "envoy", GATEWAYS, None),
            (of_default, "b.uid", GATEWAYS, None),
            (of_default, "b.uid", DEFAULT, None),
        ] {
            let client = world.connect(&world.connector(by, name), server_name).await;
            assert_eq!(seen_by(client).await.as_deref(), expected, "{name} to {server_name}");
        }
        let plain = seen_by(Some(world.server.client().await)).await;
        assert_eq!(plain.as_deref(), is_insecure.then_some("e1"));
    }
}

#[tokio::test]
async fn a_resumed_session_proves_nothing() {
    let world = World::start(false).await;
    let connector = world.connector(&world.of_gateways, "a.uid");
    assert_eq!(seen_by(world.connect(&connector, GATEWAYS).await).await.unwrap(), "ea");
    assert_eq!(seen_by(world.connect(&connector, GATEWAYS).await).await, None);
}

#[tokio::test]
async fn a_gateway_is_refused_before_it_is_served_and_after() {
    let world = World::start(true).await;
    let mut early = world.envoy_of("c").await;
    assert_eq!(early.call(DELTA_ADS).await.status().await, UNKNOWN);
    world.open("c");
    assert!(early.try_call(DELTA_ADS).await.is_err_and(|error| error.is_go_away()));
    let (names, mut call) = ask(Some(world.envoy_of("c").await)).await.unwrap();
    assert_eq!(names, ["ec"]);
    let (_, mut other) = ask(Some(world.envoy_of("a").await)).await.unwrap();
    world.server.until_metric("gateways 3").await;

    let received = call.received;
    world.server.gateways.close(&"c".into());
    assert_eq!((call.status().await, call.received), ("0".into(), received));
    assert_eq!(world.envoy_of("c").await.call(DELTA_ADS).await.status().await, UNKNOWN);
    world.server.until_metric("turned_away_total 2").await;
    world.server.until_metric("connections 1").await;
    world.server.gateways.cache(&"a".into()).unwrap().publish(changes("ec"));
    assert_eq!(other.next::<DeltaResponse>().await.resources[0].name, "ec");
}

#[tokio::test]
async fn a_tenant_has_limits_of_its_own_and_names_no_zone_but_is_shed_like_any_envoy() {
    let world = World::start(true).await;
    let mut client = world.envoy_of("a").await;
    let (_, mut first) = ask(Some(Client(client.0.clone()))).await.unwrap();
    let mut calls = Vec::new();
    for _ in 1..Options::default().gateway_limits.streams {
        calls.push(client.call(DELTA_ADS).await);
    }
    let refusal = client.call(DELTA_ADS).await.status().await;
    assert_eq!(refusal, "8 a connection may have at most 16 streams");

    let places = world.server.gateways.find(&"a".into()).unwrap().places.clone().unwrap();
    assert_eq!(places.forget_permits(usize::MAX), 1023);
    let refusal = world.envoy_of("a").await.call(DELTA_ADS).await.status().await;
    assert_eq!(refusal, "8 a Gateway may have at most 1024 connections to a replica");
    let _served = ask(Some(world.envoy_of("b").await)).await.unwrap();

    world.server.until_metric(r#"envoys{zone=""} 2"#).await;
    assert!(world.server.fleet.shed(world.server.fleet.clients()[0].id, "load"));
    assert_eq!(first.status().await, "0");
}

#[tokio::test]
async fn a_tenants_connections_share_one_budget_for_names_that_no_resource_has() {
    let world = World::start(true).await;
    let asking = async |uid, letter: &str| {
        let mut call = world.envoy_of(uid).await.call(DELTA_ADS).await;
        call.send(&delta(Endpoints, &[&letter.repeat(6000)]));
        call
    };
    let mut served = [asking("a", "x").await, asking("a", "x").await, asking("b", "y").await];
    for call in &mut served {
        assert_eq!(call.next::<DeltaResponse>().await.removed.len(), 1);
    }
    let refusal = "8 a Gateway's Envoys may together hold at most 10000 bytes of unknown names";
    assert_eq!(asking("a", "y").await.status().await, refusal);

    for mut call in served {
        call.send.send_data(Default::default(), true).unwrap();
        assert_eq!(call.status().await, "0");
    }
    world.server.until_metric("connections 0").await;
    world.server.gateways.cache(&"a".into()).unwrap().sweep();
    assert_eq!(asking("a", "y").await.next::<DeltaResponse>().await.removed.len(), 1);
}

#[tokio::test]
async fn a_tenants_connections_share_one_budget_for_unfinished_requests() {
    let world = World::start(true).await;
    let begin = async |uid| {
        let mut call = world.envoy_of(uid).await.call(DELTA_ADS).await;
        let most_of_one = [&[0][..], &6000_u32.to_be_bytes(), &[0; 5999]].concat();
        call.send.send_data(most_of_one.into(), false).unwrap();
        call
    };
    let (mut first, mut second) = (begin("a").await, begin("a").await);
    let refusal = tokio::select! { it = first.status() => it, it = second.status() => it };
    assert!(refusal.starts_with("8 ") && refusal.ends_with("unfinished requests"), "{refusal}");
    assert_eq!(seen_by(Some(world.envoy_of("b").await)).await.unwrap(), "eb");

    drop((first, second));
    world.server.until_metric("connections 0").await;
    let gateway = world.server.gateways.find(&"a".into()).unwrap();
    assert_eq!(gateway.unfinished.load(Ordering::Relaxed), 0);
}

#[test]
fn a_tenant_that_keeps_changing_its_mind_is_heard_once_a_tick_and_cannot_flood_the_log() {
    let cache = Cache::of_gateway("a".into(), "a".into());
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = calls.clone();
    cache.on_rejections_changed(move || _ = counter.fetch_add(1, Ordering::Relaxed));
    for _ in 0..100 {
        let mut rig = Rig::new(rig::DELTA_ADS, "e1");
        rig.ask(Endpoints, "e1");
        rig.poll();
        rig.nack(Endpoints, "no");
        cache.with(|hub| *hub = rig.hub);
    }
    assert_eq!((calls.load(Ordering::Relaxed), cache.may_log()), (0, false));
    cache.tick();
    assert_eq!([cache.may_log(), cache.may_log()], [true, false]);
    cache.tick();
    assert_eq!(calls.load(Ordering::Relaxed), 1);
}
