//! Which listener gets which port and host, and where Envoy binds them.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use hashbrown::HashSet;
use isoline_base::Str;
use isoline_model::{Cause, Fleet, FleetPort, GatewayId, Listener, ListenerProtocol, SectionRef};

use super::slot::{Door, Protocol, Slot};
use super::{EVERY_HOST, Fault};
use crate::Settings;

/// The ports of an Envoy's pod that are taken, each with the one that a fleet binds in its place.
const TAKEN: [(u16, u16); 3] =
    [(Fleet::HEALTH_PORT, 7998), (Fleet::DRAIN_PORT, 7999), (ADMIN_PORT, 8000)];
const ADMIN_PORT: u16 = 9001;

/// The ports of one Gateway, which its listeners claim in order of precedence.
pub(super) struct Ports<'a> {
    settings: &'a Settings,
    gateway: &'a GatewayId,
    bound: BTreeMap<Socket, Port>,
}

/// A port that Envoy binds, and whether for UDP.
type Socket = (u16, bool);

struct Port {
    declared: u16,
    listener: Arc<Listener>,
    hosts: HashSet<Str>,
    /// False while only refused listeners hold it.
    is_open: bool,
}

/// Contour's rule, on which the Services of its users rely: 8000 higher, wrapping round past the
/// privileged ports. It depends on no other listener, so a port never moves.
fn container_port(declared: u16) -> u16 {
    match declared.checked_add(8000) {
        Some(port) => port,
        None => match declared - (u16::MAX - 8000) {
            privileged @ ..1024 => privileged + 1023,
            port => port,
        },
    }
}

impl<'a> Ports<'a> {
    pub fn new(settings: &'a Settings, gateway: &'a GatewayId) -> Self {
        Self { settings, gateway, bound: BTreeMap::new() }
    }

    /// Gives each of one object's listeners its section, or refuses it. Those of earlier calls
    /// win. Within the object nobody does, but for the first under `gatewayRef`, as in Contour.
    pub fn claim(&mut self, slots: &mut [Slot]) {
        let malformed: Vec<_> = slots.iter().map(|slot| slot.refusal.is_some()).collect();
        // One that has lost already is no rival to the others.
        for slot in slots.iter_mut() {
            if let Some(Err(fault)) = slot.accepted().map(|it| self.vacancy(slot, it.of_port())) {
                slot.refusal = Some(fault);
            }
        }
        let rivalry = |slot: &Slot| {
            let others = slots.iter().filter(|other| !std::ptr::eq(*other, slot));
            others.filter(|_| !self.is_bound()).find_map(|other| conflict(slot, other))
        };
        let rivalries: Vec<_> = slots.iter().map(rivalry).collect();
        for (slot, rivalry) in slots.iter_mut().zip(rivalries) {
            let Some(protocol) = slot.accepted() else { continue };
            // Rivals keep their place, so that a ListenerSet cannot take it meanwhile.
            match (self.take(slot, protocol.of_port()), rivalry) {
                (_, Some(fault)) | (Err(fault), None) => slot.refusal = Some(fault),
                (Ok(port), None) => {
                    port.is_open = true;
                    let (listener, host) = (port.listener.clone(), slot.door.host.clone());
                    slot.door.section = Some(SectionRef { listener, host });
                }
            }
        }
        for (slot, _) in slots.iter_mut().zip(malformed).filter(|(_, is_malformed)| *is_malformed) {
            slot.closed = self.reserve(slot);
        }
    }

    /// Whether a listener that is not refused has the port of `section`.
    pub fn is_open(&self, section: &SectionRef) -> bool {
        let Listener { address, protocol, .. } = *section.listener;
        let socket = (address.port(), protocol == ListenerProtocol::Udp);
        self.bound.get(&socket).is_some_and(|port| port.is_open)
    }

    /// The only open port for `protocol`, or else how many there are.
    pub fn sole(&self, protocol: ListenerProtocol) -> Result<Arc<Listener>, usize> {
        let is_wanted = |port: &&Port| port.is_open && port.listener.protocol == protocol;
        match self.bound.values().filter(is_wanted).collect::<Vec<_>>()[..] {
            [sole] => Ok(sole.listener.clone()),
            ref others => Err(others.len()),
        }
    }

    pub fn of_fleet(&self) -> Box<[FleetPort]> {
        let mut ports: Box<[_]> = (self.bound.iter().filter(|(_, port)| port.is_open))
            .map(|(&(container_port, udp), it)| FleetPort {
                port: it.declared,
                udp,
                container_port,
            })
            .collect();
        ports.sort_unstable();
        ports
    }

    fn is_bound(&self) -> bool {
        self.settings.gateways.gateway_ref.is_some()
    }

    /// The socket for a listener, unless another is in its way.
    fn vacancy(&self, slot: &Slot, protocol: ListenerProtocol) -> Result<Socket, Fault> {
        let declared = slot.door.port;
        let unavailable = |bound, whose: &str| {
            let message = format_args!("it would be Envoy's port {bound}, which {whose} has");
            Err(Fault::new(Cause::PortUnavailable, message))
        };
        let usual = container_port(declared);
        let bound = match TAKEN.iter().find(|(taken, _)| *taken == usual) {
            Some(_) if self.is_bound() => return unavailable(usual, "Envoy's pod"),
            Some(&(_, spare)) => spare,
            None => usual,
        };
        let socket = (bound, protocol == ListenerProtocol::Udp);
        match self.bound.get(&socket) {
            Some(port) if port.declared != declared => unavailable(bound, "another listener"),
            Some(port) if port.listener.protocol != protocol => Err(protocol_conflict(declared)),
            Some(port) if port.hosts.contains(&slot.door.host) => Err(host_conflict(slot)),
            _ => Ok(socket),
        }
    }

    fn take(&mut self, slot: &Slot, protocol: ListenerProtocol) -> Result<&mut Port, Fault> {
        let (socket, declared) = (self.vacancy(slot, protocol)?, slot.door.port);
        let listener = Arc::new(self.listener(protocol, declared, socket.0));
        let new = Port { declared, listener, hosts: HashSet::new(), is_open: false };
        let port = self.bound.entry(socket).or_insert(new);
        port.hosts.insert(slot.door.host.clone());
        Ok(port)
    }

    /// Keeps a malformed listener's names from a broader one and from a ListenerSet, which would
    /// serve them without what it may have been meant to ask of clients and routes.
    fn reserve(&mut self, slot: &Slot) -> Option<SectionRef> {
        let Door { port, host, .. } = &slot.door;
        let has_place = *port != 0 && (*host == EVERY_HOST || isoline_vet::host(host).is_ok());
        let protocol = slot.protocol.filter(|it| has_place && *it != Protocol::ContourHttps)?;
        let listener = self.take(slot, protocol.of_port()).ok()?.listener.clone();
        Some(SectionRef { listener, host: host.clone() })
    }

    fn listener(&self, protocol: ListenerProtocol, declared: u16, bound: u16) -> Listener {
        let Settings { http, https, .. } = self.settings;
        let like = if protocol == ListenerProtocol::Https { https } else { http };
        let ip = match like.address.ip() {
            own if self.is_bound() => own,
            IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
            IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
        };
        // A file of the operator's pods is not in a fleet's.
        let log = if self.is_bound() { like.access_log.clone() } else { "/dev/stdout".into() };
        Listener::of_gateway(self.gateway.clone(), protocol, declared, (ip, bound).into(), log)
    }
}

fn conflict(slot: &Slot, other: &Slot) -> Option<Fault> {
    let protocols = [slot.accepted()?, other.accepted()?];
    let [own, others] = protocols.map(Protocol::of_port);
    let [is_udp, other_is_udp] = protocols.map(|it| it == Protocol::Udp);
    if slot.door.port != other.door.port || is_udp != other_is_udp {
        None
    } else if own != others {
        Some(protocol_conflict(slot.door.port))
    } else {
        (slot.door.host == other.door.host).then(|| host_conflict(slot))
    }
}

/// Names no rival, which may be in a namespace that the reader cannot see.
fn protocol_conflict(port: u16) -> Fault {
    let message = format_args!("another listener has port {port}, and they cannot share it");
    Fault::new(Cause::ProtocolConflict, message)
}

fn host_conflict(slot: &Slot) -> Fault {
    if matches!(slot.protocol, Some(Protocol::Tcp | Protocol::Udp)) {
        return protocol_conflict(slot.door.port);
    }
    let message = format_args!("another listener on port {} has this hostname", slot.door.port);
    Fault::new(Cause::HostnameConflict, message)
}

/// Marks the listeners that terminate TLS for some of the same names on one port.
pub(super) fn mark_overlaps<'s>(slots: impl Iterator<Item = &'s mut Slot>) {
    let mut secure: Vec<_> = slots.filter(|it| it.door.secure && it.refusal.is_none()).collect();
    let hosts: Vec<_> = secure.iter().map(|it| (it.door.port, it.door.host.clone())).collect();
    // `*.example.com` is known as `.example.com`, and `*` by the empty text.
    let wildcards: BTreeMap<_, _> = (hosts.iter().enumerate())
        .filter_map(|(index, (port, host))| Some(((*port, host.strip_prefix(EVERY_HOST)?), index)))
        .collect();
    for (index, (port, host)) in hosts.iter().enumerate() {
        let suffixes = host.match_indices('.').map(|(at, _)| &host[at..]).chain([""]);
        let broader = suffixes.filter_map(|suffix| wildcards.get(&(*port, suffix)));
        for &other in broader.filter(|&&other| other != index) {
            secure[index].overlaps = true;
            secure[other].overlaps = true;
        }
    }
}
