//! Which gateway and listener a request is meant for.

use std::cmp::Reverse;
use std::sync::Arc;

use isoline_envoy::{Arrival, Destination};
use isoline_model::{Listener, ListenerProtocol, host_fit};

use crate::{Error, Gateway, Request, Subject};

/// How far a request gets on one gateway.
pub struct Landing<'a> {
    pub gateway: &'a Gateway<'a>,
    /// As that gateway's routes see it.
    pub request: Request,
    pub arrival: Option<(&'a Arc<Listener>, Arrival)>,
}

impl<'a> Landing<'a> {
    fn new(gateway: &'a Gateway<'a>, request: &Request) -> Self {
        let request = request.as_routed(gateway.renderer.settings());
        let arrival = listener_for(gateway, &request).and_then(|listener| {
            let has_tls = listener.protocol == ListenerProtocol::Https;
            let server_name = request.server_name.as_deref().filter(|_| has_tls);
            Some((listener, gateway.renderer.look_up(listener, server_name, &request.host())?))
        });
        Self { gateway, request, arrival }
    }

    /// How closely its host matches, if one does.
    fn fit(&self) -> Option<usize> {
        match &self.arrival.as_ref()?.1.destination {
            // A listener without a hostname takes every name, whether or not it has routes.
            Destination::Routes { host, routes, .. } if *host == "*" && routes.is_empty() => None,
            Destination::Proxy { host, .. } | Destination::Routes { host, .. } => {
                Some(host_fit(host, &self.request.host()).unwrap_or_default())
            }
            Destination::NoChain | Destination::NoHost | Destination::Misdirected => None,
        }
    }
}

/// The gateway that is named, or else the one whose host fits best; and the others that have one.
pub fn choose<'a>(
    subject: &'a Subject<'a>,
    request: &Request,
) -> Result<(Landing<'a>, Vec<String>), Error> {
    let is_meant = |it: &&Gateway<'_>| request.gateway.is_empty() || it.name == request.gateway;
    let meant = subject.gateways.iter().filter(is_meant);
    let mut landings: Vec<_> = meant.map(|gateway| Landing::new(gateway, request)).collect();
    landings.sort_by_cached_key(|landing| Reverse((landing.fit(), landing.arrival.is_some())));
    let mut landings = landings.into_iter();
    let Some(best) = landings.next() else {
        let names: Vec<_> = subject.gateways.iter().map(|it| it.name.as_str()).collect();
        return Err(Error::Gateway(request.gateway.clone(), names.join(", ")));
    };
    let rivals = landings.filter(|it| it.fit().is_some()).map(|it| it.gateway.name.clone());
    Ok((best, rivals.collect()))
}

/// A Gateway's listener goes by its own port, or by the one that Envoy binds. Only a Service knows
/// which ports lead to the others, so they take any.
fn listener_for<'a>(gateway: &'a Gateway<'a>, request: &Request) -> Option<&'a Arc<Listener>> {
    let understands = |listener: &&Arc<Listener>| match listener.protocol {
        ListenerProtocol::Tcp => request.protocol != ListenerProtocol::Udp,
        protocol => protocol == request.protocol,
    };
    let fit = |listener: &Listener| match listener.gateway_port() {
        Some(port) if port == request.port => Some(2),
        _ if listener.address.port() == request.port => Some(1),
        Some(_) => None,
        None => Some(0),
    };
    let fitting = gateway.renderer.listeners().filter(understands).filter(|it| fit(it).is_some());
    fitting.max_by_key(|listener| fit(listener))
}

/// Says that no listener takes `request`.
pub fn absence(subject: &Subject<'_>, gateway: &Gateway<'_>, request: &Request) -> String {
    let what = format!("{} on port {}", request.scheme(), request.port);
    if request.gateway.is_empty() && subject.gateways.len() > 1 {
        return format!("The connection fails: no gateway serves {what}");
    }
    let open: Vec<_> = gateway.renderer.listeners().map(|it| it.name.as_str()).collect();
    let open = if open.is_empty() { "none".into() } else { open.join(", ") };
    format!("The connection fails: nothing serves {what} (listeners that are open: {open})")
}
