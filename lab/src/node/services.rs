//! Services: their cluster IPs, their load balancers' addresses, and their names.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use tokio::net::UdpSocket;

use super::mirror::Mirror;
use super::network::NODE_ADDRESS;
use super::proxy::{Frontend, Proxy};
use super::{Journal, Node, id_of, items, text};
use crate::{Api, Cluster, User, dns};

const POOL: Ipv4Addr = Ipv4Addr::new(10, 245, 0, 0);
const RETRY: Duration = Duration::from_secs(1);

pub(super) async fn run(mut services: Mirror, mut slices: Mirror, journal: Journal) {
    let (mut balancer, mut proxies) = (Balancer::default(), HashMap::new());
    let mut api = Api::new(User::Admin);
    loop {
        let (current, endpoints) = (services.all(), by_service(slices.all()));
        balancer.assign(&current);
        let mut wanted = HashMap::new();
        for service in &current {
            let slices = endpoints.get(&id_of(service)).map(Vec::as_slice).unwrap_or_default();
            wanted.extend(routes(service, balancer.address_of(service), slices));
        }
        // Addresses are published only once they listen.
        let mut faults = listen(&mut proxies, wanted, &journal).await;
        for service in current.iter().filter(|it| it["spec"]["type"] == "LoadBalancer") {
            faults.extend(publish(&mut api, service, balancer.address_of(service)).await.err());
        }
        faults.iter().for_each(|fault| journal.note(format_args!("{fault:#}")));
        tokio::select! {
            () = services.changed() => {}
            () = slices.changed() => {}
            () = tokio::time::sleep(RETRY), if !faults.is_empty() => {}
        }
    }
}

/// Binds the port, and returns the task that resolves `SERVICE.NAMESPACE.svc.cluster.local`.
pub(super) async fn serve_names(
    services: Mirror,
    slices: Mirror,
) -> Result<impl Future<Output = ()>> {
    let socket = UdpSocket::bind((NODE_ADDRESS, 53)).await?;
    let lookup = move |name: &str| {
        let (name, namespace) = name.strip_suffix(".svc.cluster.local.")?.split_once('.')?;
        let id = format!("{namespace}/{name}");
        Some(match address(&services.get(&id)?["spec"]["clusterIP"]) {
            Some(cluster_ip) => vec![cluster_ip],
            None => by_service(slices.all()).get(&id)?.iter().flat_map(|it| ready(it)).collect(),
        })
    };
    Ok(async move { drop(dns::serve(socket, lookup).await) })
}

#[derive(Default)]
struct Balancer {
    /// By the Service's UID.
    assigned: HashMap<String, Ipv4Addr>,
    issued: u32,
}

impl Balancer {
    fn address_of(&self, service: &Value) -> Option<Ipv4Addr> {
        self.assigned.get(uid(service)).copied()
    }

    /// A Service keeps its address until it asks for another.
    fn assign(&mut self, services: &[Arc<Value>]) {
        let balanced = || services.iter().filter(|it| it["spec"]["type"] == "LoadBalancer");
        let asked = |service: &Value| address(&service["spec"]["loadBalancerIP"]);
        let kept = balanced().filter_map(|service| {
            let held = self.address_of(service)?;
            asked(service).is_none_or(|it| it == held).then(|| (uid(service).to_owned(), held))
        });
        self.assigned = kept.collect();
        for service in balanced() {
            if self.address_of(service).is_none() {
                let free = |it: &Ipv4Addr| self.assigned.values().all(|held| held != it);
                let found = match asked(service) {
                    Some(asked) => Some(asked).filter(in_pool).filter(free),
                    None => std::iter::repeat_with(|| {
                        self.issued += 1;
                        Ipv4Addr::from_bits(POOL.to_bits() + self.issued)
                    })
                    .take_while(|it| *it < Node::STATIC_ADDRESS)
                    .find(free),
                };
                self.assigned.extend(found.map(|it| (uid(service).to_owned(), it)));
            }
        }
    }
}

fn in_pool(address: &Ipv4Addr) -> bool {
    address.octets()[..2] == POOL.octets()[..2]
}

fn uid(object: &Value) -> &str {
    text(&object["metadata"]["uid"])
}

fn address(value: &Value) -> Option<Ipv4Addr> {
    value.as_str()?.parse().ok()
}

fn port(value: &Value) -> Option<u16> {
    value["port"].as_u64()?.try_into().ok()
}

fn by_service(slices: Vec<Arc<Value>>) -> HashMap<String, Vec<Arc<Value>>> {
    let mut grouped = HashMap::<_, Vec<_>>::new();
    for slice in slices {
        let name = text(&slice["metadata"]["labels"]["kubernetes.io/service-name"]);
        let id = format!("{}/{name}", text(&slice["metadata"]["namespace"]));
        grouped.entry(id).or_default().push(slice);
    }
    grouped
}

fn ready(slice: &Value) -> impl Iterator<Item = Ipv4Addr> {
    let ready = items(&slice["endpoints"]).iter().filter(|it| it["conditions"]["ready"] != false);
    ready.filter_map(|endpoint| address(&endpoint["addresses"][0]))
}

/// Where a Service listens, and the endpoints behind each place.
fn routes(
    service: &Value,
    balancer: Option<Ipv4Addr>,
    slices: &[Arc<Value>],
) -> Vec<(Frontend, Vec<SocketAddr>)> {
    let spec = &service["spec"];
    let external = items(&spec["externalIPs"]).iter().filter_map(address).filter(in_pool);
    let addresses: Vec<_> = external.chain(balancer).chain(address(&spec["clusterIP"])).collect();
    let mut routes = Vec::new();
    for declared in items(&spec["ports"]) {
        let mut endpoints = Vec::new();
        for slice in slices {
            let same_name = |it: &&Value| text(&it["name"]) == text(&declared["name"]);
            if let Some(target) = items(&slice["ports"]).iter().find(same_name).and_then(port) {
                endpoints.extend(ready(slice).map(|pod| SocketAddr::from((pod, target))));
            }
        }
        let frontend = if declared["protocol"] == "UDP" { Frontend::Udp } else { Frontend::Tcp };
        let places = addresses.iter().filter_map(|&ip| Some((ip, port(declared)?).into()));
        routes.extend(places.map(|place| (frontend(place), endpoints.clone())));
    }
    routes
}

async fn listen(
    proxies: &mut HashMap<Frontend, Proxy>,
    wanted: HashMap<Frontend, Vec<SocketAddr>>,
    journal: &Journal,
) -> Vec<anyhow::Error> {
    let unwanted: Vec<_> = proxies.extract_if(|place, _| !wanted.contains_key(place)).collect();
    for (_, proxy) in unwanted {
        proxy.close().await;
    }
    let mut faults = Vec::new();
    for (frontend, endpoints) in wanted {
        match proxies.entry(frontend) {
            Entry::Occupied(proxy) => proxy.get().aim(endpoints),
            Entry::Vacant(slot) => match Proxy::bind(frontend, journal).await {
                Ok(proxy) => slot.insert(proxy).aim(endpoints),
                Err(error) => faults.push(error.context(format!("cannot bind {frontend:?}"))),
            },
        }
    }
    faults
}

async fn publish(api: &mut Api, service: &Value, assigned: Option<Ipv4Addr>) -> Result<()> {
    if address(&service["status"]["loadBalancer"]["ingress"][0]["ip"]) == assigned {
        return Ok(());
    }
    let ingress = assigned.map(|ip| [json!({"ip": ip, "ipMode": "Proxy"})]);
    let status = json!({"loadBalancer": {"ingress": ingress}});
    let patch = json!({"metadata": {"uid": uid(service)}, "status": status});
    let path = Cluster::path("Service", &id_of(service))? + "/status";
    api.request("PATCH", &path, patch.to_string()).await?.ok().map(drop)
}
