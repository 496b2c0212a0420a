//! One listener, as far as it can be judged without its Secrets.

use isoline_api::gateway::{GROUP, Listener, Namespaces, TlsMode};
use isoline_api::record::FieldFault;
use isoline_base::{Kind, Str};
use isoline_model::{Cause, ListenerProtocol, SectionRef};

use super::{EVERY_HOST, Fault};

/// Contour's protocol for a port whose certificates come from HTTPProxies and Ingresses.
const CONTOUR_HTTPS: &str = "projectcontour.io/https";

/// A listener's place in a layout.
#[derive(PartialEq)]
pub(crate) struct Slot {
    pub(super) door: Door,
    /// `None` if Isoline does not know it.
    pub(super) protocol: Option<Protocol>,
    /// Why it is not accepted.
    pub(super) refusal: Option<Fault>,
    /// Where it turns its names away, if it is malformed and others serve its port.
    pub(super) closed: Option<SectionRef>,
    /// Set if it allows kinds of route that it cannot serve.
    pub(super) odd_kinds: Option<Fault>,
    /// Whether another listener that terminates TLS on its port matches some of its names.
    pub(super) overlaps: bool,
}

/// All that routes know of a listener.
#[derive(PartialEq)]
pub(super) struct Door {
    pub name: Str,
    pub port: u16,
    pub host: Str,
    pub kinds: Box<[Kind]>,
    pub namespaces: Namespaces,
    /// Whether it terminates TLS.
    pub secure: bool,
    /// Where its routes go. `None` if it is refused: they then attach, and are not served.
    pub section: Option<SectionRef>,
    /// Whether HTTPProxy and Ingress are served on its port too.
    pub shared: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Protocol {
    Http,
    Https,
    Terminate,
    Passthrough,
    ContourHttps,
    Tcp,
    Udp,
}

impl Protocol {
    /// `is_bound` says that the Gateway is the one that `gatewayRef` names.
    fn of(written: &Listener, is_bound: bool) -> Option<Self> {
        Some(match written.protocol.as_str() {
            "HTTP" => Self::Http,
            "HTTPS" => Self::Https,
            "TLS" if passes_through(written) => Self::Passthrough,
            "TLS" => Self::Terminate,
            "TCP" => Self::Tcp,
            "UDP" => Self::Udp,
            CONTOUR_HTTPS if is_bound => Self::ContourHttps,
            _ => return None,
        })
    }

    /// Listeners can share a port if this is the same for all.
    pub fn of_port(self) -> ListenerProtocol {
        match self {
            Self::Http => ListenerProtocol::Http,
            Self::Https | Self::Terminate | Self::Passthrough | Self::ContourHttps => {
                ListenerProtocol::Https
            }
            Self::Tcp => ListenerProtocol::Tcp,
            Self::Udp => ListenerProtocol::Udp,
        }
    }

    fn kinds(self, is_bound: bool) -> &'static [Kind] {
        match self {
            Self::Http | Self::Https => &[Kind::HttpRoute, Kind::GrpcRoute],
            // As in Contour.
            Self::Terminate if is_bound => &[Kind::TlsRoute, Kind::TcpRoute],
            Self::Terminate | Self::Passthrough => &[Kind::TlsRoute],
            Self::ContourHttps => &[],
            Self::Tcp => &[Kind::TcpRoute],
            Self::Udp => &[Kind::UdpRoute],
        }
    }
}

impl Slot {
    /// One for each of an object's listeners. None has a section yet.
    pub(super) fn all(
        listeners: &[Listener],
        faults: &[FieldFault],
        is_bound: bool,
    ) -> Box<[Self]> {
        let slot = |(index, written)| {
            let fault = faults.iter().find(|it| it.index_in("spec.listeners") == Some(index));
            Self::new(written, fault, is_bound)
        };
        listeners.iter().enumerate().map(slot).collect()
    }

    fn new(written: &Listener, fault: Option<&FieldFault>, is_bound: bool) -> Self {
        let protocol = Protocol::of(written, is_bound);
        let suitable = protocol.map_or(&[][..], |protocol| protocol.kinds(is_bound));
        let (kinds, odd_kinds) = kinds(written, suitable);
        let has_host = !matches!(protocol, Some(Protocol::Tcp | Protocol::Udp));
        let host = Some(&written.hostname).filter(|host| has_host && !host.is_empty());
        let door = Door {
            name: written.name.clone(),
            port: written.port,
            host: host.cloned().unwrap_or_else(|| EVERY_HOST.into()),
            kinds,
            namespaces: written.allowed_routes.namespaces.clone(),
            secure: matches!(protocol, Some(Protocol::Https | Protocol::Terminate)),
            section: None,
            shared: false,
        };
        let refusal = fault.map(Fault::unsupported).or_else(|| check(written, protocol).err());
        Self { door, protocol, refusal, closed: None, odd_kinds, overlaps: false }
    }

    /// Its protocol, unless it is refused.
    pub(super) fn accepted(&self) -> Option<Protocol> {
        self.protocol.filter(|_| self.refusal.is_none())
    }
}

fn passes_through(written: &Listener) -> bool {
    written.tls.as_ref().is_some_and(|tls| tls.mode == TlsMode::Passthrough)
}

fn check(written: &Listener, protocol: Option<Protocol>) -> Result<(), Fault> {
    let Some(protocol) = protocol else {
        let protocol = &written.protocol;
        let message = format_args!("protocol {protocol:?} is not HTTP, HTTPS, TLS, TCP or UDP");
        return Err(Fault::new(Cause::UnsupportedProtocol, message));
    };
    if protocol == Protocol::Https && passes_through(written) {
        return Err(Fault::unsupported("HTTPS cannot be passed through; use the protocol TLS"));
    }
    if written.hostname.is_empty() {
        return Ok(());
    }
    isoline_vet::host(&written.hostname)
        .map_err(|error| Fault::unsupported(format_args!("hostname: {error}")))
}

/// The kinds that it both allows and can serve, and a fault for any that it only allows.
fn kinds(written: &Listener, suitable: &[Kind]) -> (Box<[Kind]>, Option<Fault>) {
    let allowed = &written.allowed_routes.kinds;
    let is = |group: &Str, name: &Str, kind: &Kind| *group == GROUP && *name == <&str>::from(*kind);
    let is_allowed =
        |kind: &&Kind| allowed.is_empty() || allowed.iter().any(|it| is(&it.group, &it.kind, kind));
    let odd = allowed.iter().find(|it| !suitable.iter().any(|kind| is(&it.group, &it.kind, kind)));
    let fault = odd.map(|odd| {
        let (protocol, kind, group) = (&written.protocol, &odd.kind, &odd.group);
        let message = format_args!("this {protocol} listener takes no {kind} of group {group:?}");
        Fault::new(Cause::InvalidRouteKinds, message)
    });
    (suitable.iter().filter(is_allowed).copied().collect(), fault)
}
