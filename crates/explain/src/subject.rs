//! What a request is explained against.

use isoline_base::Str;
use isoline_compile::{Compiler, EndpointIndex};
use isoline_envoy::Renderer;
use isoline_model::{Endpoints, GatewayId, ServicePort};
use isoline_resource::ResourceId;
use jiff::Timestamp;

/// A control plane's state: a running replica's, or one compiled for the occasion.
pub struct Subject<'a> {
    pub(crate) compiler: &'a Compiler,
    /// By name, with the default first.
    pub(crate) gateways: Vec<Gateway<'a>>,
    pub(crate) pods: &'a dyn Fn(&ServicePort) -> Pods,
    pub(crate) now: Timestamp,
}

impl<'a> Subject<'a> {
    /// `pods` is a function since the index may be behind a lock. Certificates are judged by `now`.
    pub fn new(
        compiler: &'a Compiler,
        gateways: impl IntoIterator<Item = Gateway<'a>>,
        pods: &'a dyn Fn(&ServicePort) -> Pods,
        now: Timestamp,
    ) -> Self {
        let mut gateways = Vec::from_iter(gateways);
        gateways.sort_by_cached_key(|gateway| (!gateway.is_default(), gateway.name.clone()));
        Self { compiler, gateways, pods, now }
    }
}

/// One fleet's configuration.
pub struct Gateway<'a> {
    /// `default`, or a Gateway's `namespace/name`.
    pub name: String,
    /// Its listeners and hosts.
    pub renderer: &'a Renderer,
    /// What its Envoys refuse, with their words.
    pub rejections: Vec<(ResourceId, String)>,
}

impl Gateway<'_> {
    pub(crate) fn is_default(&self) -> bool {
        GatewayId::default().0 == self.name.as_str()
    }
}

/// What the EndpointSlices say of one service port.
pub struct Pods {
    pub(crate) endpoints: Endpoints,
    /// `None` if the Service has no slice.
    pub(crate) port_names: Option<Vec<Str>>,
}

impl Pods {
    /// Those of `port` now.
    pub fn of(index: &EndpointIndex, port: &ServicePort) -> Self {
        Self {
            endpoints: index.endpoints(port.clone()),
            port_names: index.port_names(&port.service),
        }
    }
}
