//! The differences from Contour that can be told from objects and settings. They are rows of
//! docs/migrating-from-contour.md.

macro_rules! cases {
    ($($group:literal { $($name:ident: $case:literal, $contour:literal, $isoline:literal;)* })*) => {
        /// In the order in which they are listed.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, strum::Display)]
        pub enum Case { $($($name,)*)* }

        impl Case {
            /// Its group, when it applies, what Contour does then, and what Isoline does.
            pub fn words(self) -> [&'static str; 4] {
                match self { $($(Self::$name => [$group, $case, $contour, $isoline],)*)* }
            }
        }
    };
}

cases! {
    "access" {
        FailsClosed: "an access rule that this has or is under cannot be served",
            "broader routes serve its requests, if there are any; an Ingress is served without the rule", "503";
        GuardedInclude: "on a host with an access rule, an include is at fault",
            "no route", "502";
        PlainTextGuarded: "permitInsecure on a route that authorization or a JWT provider guards",
            "served in plain text, unchecked", "301";
        RuleWithoutBackend: "a redirect or direct response has an IP filter, a JWT requirement or a local rate limit",
            "ignored", "enforced";
        TcpIpFilter: "a host with tcpproxy has an IP filter",
            "connections are not filtered", "they are";
        IngressUnderJwt: "an Ingress shares a host that has a default JWT provider",
            "its paths need no token", "they do, over TLS";
        IngressUnderGlobalAuth: "an Ingress is served over TLS under globalExtAuth",
            "not checked", "checked";
        UndefinedProvider: "a route requires an undefined JWT provider",
            "the root is invalid, or valid and unchecked without TLS", "this object is invalid, and answers 503";
        BadCidr: "a bad CIDR is not the last of its list",
            "that entry is skipped", "the list is refused";
        ClientValidationWithoutCa: "clientValidation has neither caSecret nor skipClientCertValidation",
            "invalid but served", "503";
        WildcardOverClosedHost: "a host's client validation is invalid, and a wildcard host covers it",
            "the wildcard serves it", "421";
        RegexBelowPrefix: "a regex with `|` stands below an include's prefix",
            "it escapes the prefix", "it is grouped, and stays below the prefix";
        SharedValidation: "routes to one port differ only in a second subject name or their CA's namespace",
            "one gets the other's", "each has its own cluster";
        LocalExternalName: "an ExternalName is a loopback, link-local or unspecified address",
            "allowed", "refused";
        FrontendValidation: "a listener has tls.frontendValidation",
            "ignored: clients are not checked", "the listener is refused";
    }
    "traffic" {
        ExactNotLast: "`exact` is not the last condition", "it becomes a prefix", "it stays exact";
        EqualIngressPaths: "another Ingress gives an equal path", "either wins", "the other, older one wins";
        NestedIncludeMissing: "an included HTTPProxy's own include is missing",
            "502 on its conditions alone, even outside the delegated prefix", "502 under the delegated prefix";
        TerminatingPods: "only terminating pods are left", "503", "they serve while they can";
        TopologyHints: "its EndpointSlices have hints",
            "ignored", "followed by an Envoy that says where it runs";
        TrafficDistribution: "a Service has trafficDistribution or topology-mode: Auto",
            "ignored", "failed connections are retried, and dead pods ejected";
        NoRetries: "retryPolicy.count is -1", "one retry", "none";
        PolicyWithoutBackend: "a redirect has authPolicy, or it or a direct response has responseHeadersPolicy",
            "ignored", "applied";
        IngressAuthContext: "an Ingress is served under a globalExtAuth that has a context",
            "the server gets no context", "it gets the global one";
        IngressUnderDisabledAuth: "an Ingress shares, over TLS, a host whose authorization is disabled by default",
            "its paths are checked", "they follow the host, and are not checked";
        ExtensionWeights: "an ExtensionService's services have weights", "ignored", "followed";
        SharedHealthCheck: "routes to one port differ only in a health check's host, statuses or port",
            "one gets the other's", "each has its own cluster, under a new name";
        MixedHealthPort: "one route to a Service port has healthPort, and another has not",
            "the check may go to the wrong port", "each has its own endpoints";
        ParameterCapitals: "queryParameterHashOptions.parameterName has capitals",
            "lower-cased, so it misses the parameter", "used as written";
        InternalRedirectHeader: "a TLS host has an internal redirect",
            "no further header", "its backends see x-isoline-shard";
        CookieAttributes: "a cookie is rewritten",
            "its attributes come in any order, and match in one case", "they keep their order, and match in any case";
        ExternalServerName: "an Ingress leads over TLS to an ExternalName",
            "sends no server name", "sends that name";
    }
    "validity" {
        StatusChanges: "the status that is stored is not the one that Isoline gives",
            "wrote that status", "rewrites it; the findings say why";
        IgnoredField: "a field has no effect", "mostly silent", "a warning in the status";
        KeyMismatch: "a key does not match its certificate",
            "sent to Envoy, which refuses it", "SecretNotValid";
        EnvoyWouldRefuse: "Envoy would refuse a CA bundle, a CRL, a body, a status range or a local limit",
            "valid; Envoy rejects the whole resource", "invalid";
        NoCommonTlsVersion: "the host's and the global TLS versions have none in common",
            "valid; handshakes fail", "TLSConfigNotValid";
        JwksUser: "a JWKS URI names a user", "accepted", "RemoteJWKSURIInvalid";
        OverLimits: "includes or regexes pass the limits", "accepted", "invalid";
        RivalOutsideRootNamespaces: "a root outside --root-namespaces claims this host too",
            "both are invalid", "this one is served";
        IncludedTcpProxy: "an included tcpproxy is invalid",
            "the host's plain routes go too", "they stay";
        GlobalServerMissing: "an ExtensionService that the configuration names is missing",
            "does not start", "starts; every call to that server fails";
        GlobalAuthInvalid: "globalExtAuth's ExtensionService is invalid",
            "every HTTPProxy is invalid too", "only it is; requests get 403";
        ClientCertificateUnusable: "tls.envoy-client-certificate is unusable",
            "every route and ExtensionService fails", "only those that speak TLS";
    }
    "gateway" {
        RouteOnProxyHost: "a route is for the host of an HTTPProxy",
            "it joins the host", "HostnameConflict";
        EqualMatches: "an older route has the same match",
            "this one loses the whole rule, and its status says so", "it loses that match, and its status does not say so";
        NoHttpPort: "an HTTPProxy with TLS is on a Gateway with no HTTP port, or several",
            "not served", "served over TLS, and invalid";
        ClassMissing: "the Gateway's class does not exist", "no route is served", "routes are served";
        PortUnavailable: "a listener's port clashes with one of Envoy's pod", "clashes", "PortUnavailable";
        NewlyServed: "UDP listeners, ListenerSets, tls.frontend, tls.backend or backendTLS",
            "unsupported", "served";
    }
    "configuration" {
        SamplingZero: "tracing.overallSampling is 0", "traces everything", "traces nothing";
    }
}
