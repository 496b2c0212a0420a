//! What the operator decides.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use isoline_api::Record;
use isoline_base::{Key, Kind, Str};
use isoline_model::{GatewayId, Listener, ListenerProtocol};

use crate::{Globals, SettingsError};

/// The class that is served when none is configured, beside objects that name none.
const DEFAULT_CLASS: &str = "contour";

/// Settings that stay fixed for the life of a [`crate::Compiler`].
#[derive(Clone, Debug)]
pub struct Settings {
    /// The ingress classes to serve. Empty stands for `contour` and for no class at all.
    pub classes: Vec<Str>,
    /// The only namespaces whose objects count. Empty allows all.
    pub namespaces: Vec<Str>,
    /// The only namespaces that may hold root HTTPProxies and Secrets. Empty allows all.
    pub root_namespaces: Vec<Str>,
    /// Whether topology hints are honoured.
    pub topology: bool,
    /// Where HTTPProxy and Ingress serve HTTP.
    pub http: Arc<Listener>,
    /// Where they serve HTTPS.
    pub https: Arc<Listener>,
    /// The policies that hold for every host.
    pub globals: Globals,
    /// Which Gateways are served.
    pub gateways: GatewaySettings,
}

/// Which Gateways are served, and by which Envoys.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GatewaySettings {
    /// The `controllerName` of the GatewayClasses whose Gateways each get a fleet.
    pub controller_name: Str,
    /// The one Gateway that the default fleet serves, whatever its class. If it is set, no other
    /// Gateway is served, no fleet is asked for, and no GatewayClass gets a verdict.
    pub gateway_ref: Option<Key>,
    /// Kinds whose objects count as absent. With no Gateway, no route has a parent.
    pub disabled: Vec<Kind>,
}

impl GatewaySettings {
    /// The controller name unless another is configured.
    pub const DEFAULT_CONTROLLER: &str = "isoline.internal/gateway-controller";
}

impl Default for GatewaySettings {
    fn default() -> Self {
        Self {
            controller_name: Self::DEFAULT_CONTROLLER.into(),
            gateway_ref: None,
            disabled: Vec::new(),
        }
    }
}

impl Settings {
    /// The default gateway's listener for `protocol`, under the name that Contour gives it.
    pub fn listener(
        protocol: ListenerProtocol,
        address: SocketAddr,
        access_log: &str,
    ) -> Arc<Listener> {
        let is_plain = protocol == ListenerProtocol::Http;
        let name = if is_plain { "ingress_http" } else { "ingress_https" };
        Arc::new(Listener {
            gateway: GatewayId::default(),
            name: name.into(),
            address,
            protocol,
            access_log: access_log.into(),
        })
    }

    /// Refuses settings that could never work. Call it before anything is compiled.
    pub fn validate(&self) -> Result<(), SettingsError> {
        self.globals.validate()?;
        let secrets = self.globals.secrets().map(|(setting, key)| (setting, key.clone()));
        let gateway = self.gateways.gateway_ref.clone().map(|key| ("gateway.gatewayRef", key));
        let mut named = self.globals.extensions().chain(secrets).chain(gateway);
        named.find(|(_, named)| !self.watches(&named.namespace)).map_or(Ok(()), |(key, named)| {
            let message = format!("add {} to --watch-namespaces", named.namespace);
            Err(SettingsError { key, message })
        })
    }

    /// The only namespaces whose Secrets count. Empty allows all.
    pub fn secret_namespaces(&self) -> Vec<Str> {
        let mut namespaces = self.root_namespaces.clone();
        if !namespaces.is_empty() {
            namespaces.extend(self.globals.secrets().map(|(_, key)| key.namespace.clone()));
        }
        namespaces.sort_unstable();
        namespaces.dedup();
        namespaces
    }

    /// Whether an object can affect anything. One that cannot counts as absent: it claims no
    /// host, cannot be included and gets no verdict.
    ///
    /// A root outside the root namespaces is admitted, since its status must say so.
    pub fn admits(&self, key: &Key, record: &Record) -> bool {
        (record.kind().is_cluster_scoped() || self.watches(&key.namespace))
            && !self.gateways.disabled.contains(&record.kind())
            && match record {
                Record::HttpProxy(proxy) => self.serves_class(proxy.class.as_ref()),
                Record::Ingress(ingress) => self.serves_class(ingress.class.as_ref()),
                Record::Extension(_) => !self.globals.disable_extension_services,
                Record::ConfigMap(config_map) => config_map.authorities.is_some(),
                _ => record.kind() != Kind::Secret || self.reads_secrets_in(&key.namespace),
            }
    }

    fn serves_class(&self, class: Option<&Str>) -> bool {
        match class.filter(|class| !class.is_empty()) {
            None => self.classes.is_empty(),
            Some(class) if self.classes.is_empty() => *class == DEFAULT_CLASS,
            Some(class) => self.classes.contains(class),
        }
    }

    fn watches(&self, namespace: &Str) -> bool {
        self.namespaces.is_empty() || self.namespaces.contains(namespace)
    }

    pub(crate) fn reads_secrets_in(&self, namespace: &Str) -> bool {
        self.is_root_namespace(namespace)
            || self.globals.secrets().any(|(_, key)| key.namespace == *namespace)
    }

    pub(crate) fn is_root_namespace(&self, namespace: &Str) -> bool {
        self.root_namespaces.is_empty() || self.root_namespaces.contains(namespace)
    }
}

impl Default for Settings {
    fn default() -> Self {
        let on = |protocol, port| {
            Self::listener(protocol, (Ipv4Addr::UNSPECIFIED, port).into(), "/dev/stdout")
        };
        Self {
            classes: Vec::new(),
            namespaces: Vec::new(),
            root_namespaces: Vec::new(),
            topology: true,
            http: on(ListenerProtocol::Http, 8080),
            https: on(ListenerProtocol::Https, 8443),
            globals: Globals::default(),
            gateways: GatewaySettings::default(),
        }
    }
}
