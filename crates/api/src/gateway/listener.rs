//! GatewayClass, Gateway and ListenerSet.

use std::collections::BTreeMap;

use isoline_base::Str;

use super::reference::gateway_group;
use super::{LabelSelector, ParentRef, Reference, SecretRef};
use crate::wire::{choices, objects};

objects! {
    /// The specification of a GatewayClass.
    #[schemars(extend("required" = ["controllerName"]))]
    pub struct ClassSpec {
        /// Whose class it is.
        pub controller_name: Str,
        /// Parameters for all its Gateways.
        pub parameters_ref: Option<Reference>,
        /// For people.
        pub description: Str,
    }

    /// The specification of a Gateway.
    #[schemars(extend("required" = ["gatewayClassName", "listeners"]))]
    pub struct GatewaySpec {
        /// Its class.
        pub gateway_class_name: Str,
        /// Its own listeners.
        #[schemars(length(min = 1, max = 64))]
        pub listeners: Box<[Listener]>,
        /// The addresses that it asks for.
        #[schemars(length(max = 16))]
        pub addresses: Box<[Address]>,
        /// Settings for what is created for it.
        pub infrastructure: Infrastructure,
        /// Whose ListenerSets may attach; by default, nobody's.
        pub allowed_listeners: AllowedListeners,
        /// TLS settings that span listeners.
        pub tls: GatewayTls,
        /// Whether it takes the routes that ask for default Gateways.
        pub default_scope: DefaultScope,
    }

    /// The specification of a ListenerSet.
    #[schemars(extend("required" = ["parentRef", "listeners"]))]
    pub struct ListenerSetSpec {
        /// Its Gateway. Has no section and no port.
        pub parent_ref: ParentRef,
        /// The listeners that it adds.
        #[schemars(length(min = 1, max = 64))]
        pub listeners: Box<[Listener]>,
    }

    /// Where a Gateway takes connections.
    #[schemars(extend("required" = ["name", "port", "protocol"]))]
    pub struct Listener {
        /// Unique within its object.
        #[schemars(extend("format" = "name"))]
        pub name: Str,
        /// Empty for every host.
        #[schemars(extend("format" = "wildcard"))]
        pub hostname: Str,
        /// 0 only with a fault.
        #[schemars(range(min = 1))]
        pub port: u16,
        /// `HTTP`, `HTTPS`, `TLS`, `TCP`, `UDP` or an implementation's own.
        pub protocol: Str,
        /// For `HTTPS` and `TLS`.
        pub tls: Option<Box<ListenerTls>>,
        /// Which routes may attach.
        pub allowed_routes: AllowedRoutes,
    }

    /// What a listener does with TLS.
    pub struct ListenerTls {
        /// Whether it ends here.
        pub mode: TlsMode,
        /// The key pairs.
        #[schemars(length(max = 64))]
        pub certificate_refs: Box<[SecretRef]>,
        /// Implementations' own settings.
        pub options: BTreeMap<Str, Str>,
    }

    /// Which routes may attach to a listener.
    #[derive(Eq, Hash)]
    pub struct AllowedRoutes {
        /// From where; by default, the listener's own namespace.
        pub namespaces: Namespaces,
        /// Empty for those that suit the protocol.
        #[schemars(length(max = 8))]
        pub kinds: Box<[RouteKind]>,
    }

    /// Which ListenerSets may attach to a Gateway.
    #[derive(Eq, Hash)]
    pub struct AllowedListeners {
        /// From where.
        pub namespaces: Namespaces,
    }

    /// Some namespaces.
    #[derive(Eq, Hash)]
    pub struct Namespaces {
        /// Which.
        pub from: FromNamespaces,
        /// For `Selector`.
        pub selector: Option<Box<LabelSelector>>,
    }

    /// A kind of route.
    #[derive(Eq, Hash)]
    #[schemars(extend("required" = ["kind"]))]
    pub struct RouteKind {
        /// Its group.
        #[serde(default = "gateway_group")]
        pub group: Str,
        /// Its name.
        pub kind: Str,
    }

    /// An address that a Gateway asks for.
    #[derive(Eq, Hash)]
    pub struct Address {
        /// `IPAddress`, `Hostname`, `NamedAddress` or an implementation's own.
        #[serde(default = "ip_address")]
        pub r#type: Str,
        /// Empty to have one assigned.
        pub value: Str,
    }

    /// Settings for the objects created for a Gateway.
    pub struct Infrastructure {
        /// Their labels.
        pub labels: BTreeMap<Str, Str>,
        /// Their annotations.
        pub annotations: BTreeMap<Str, Str>,
        /// Parameters in the Gateway's namespace.
        pub parameters_ref: Option<Reference>,
    }

    /// TLS settings that span listeners.
    pub struct GatewayTls {
        /// Towards backends.
        pub backend: BackendTls,
        /// Towards clients.
        pub frontend: Option<FrontendTls>,
    }

    /// What a Gateway shows to backends.
    pub struct BackendTls {
        /// Its key pair.
        pub client_certificate_ref: Option<SecretRef>,
    }

    /// What a Gateway's HTTPS listeners ask of clients.
    #[schemars(extend("required" = ["default"]))]
    pub struct FrontendTls {
        /// For the ports that `per_port` does not list.
        pub default: ClientTls,
        /// At most one for each port.
        #[schemars(length(max = 64))]
        pub per_port: Box<[PortTls]>,
    }

    /// What one port asks of clients.
    #[schemars(extend("required" = ["port", "tls"]))]
    pub struct PortTls {
        /// The listeners' port.
        #[schemars(range(min = 1))]
        pub port: u16,
        /// Takes the place of the default.
        pub tls: ClientTls,
    }

    /// What is asked of clients.
    pub struct ClientTls {
        /// Absent if they need no certificate.
        pub validation: Option<ClientValidation>,
    }

    /// How clients' certificates are checked.
    #[schemars(extend("required" = ["caCertificateRefs"]))]
    pub struct ClientValidation {
        /// Whom to trust.
        #[schemars(length(min = 1, max = 16))]
        pub ca_certificate_refs: Box<[Reference]>,
        /// What becomes of a client that fails.
        pub mode: ValidationMode,
    }
}

choices! {
    /// Whether a listener ends TLS.
    pub enum TlsMode = Terminate {
        Terminate = "Terminate",
        Passthrough = "Passthrough",
    }

    /// Which namespaces.
    pub enum FromNamespaces = Same {
        All = "All",
        Selector = "Selector",
        Same = "Same",
        None = "None",
    }

    /// What becomes of a client without a valid certificate.
    pub enum ValidationMode = AllowValidOnly {
        AllowValidOnly = "AllowValidOnly",
        AllowInsecureFallback = "AllowInsecureFallback",
    }

    /// Whether routes and default Gateways find each other.
    pub enum DefaultScope = None {
        All = "All",
        None = "None",
    }
}

fn ip_address() -> Str {
    "IPAddress".into()
}
