//! The rarer fields, above all those that read other objects.

use isoline_base::Key;
use isoline_compile::{GlobalRateLimits, Globals};
use serde_json::{Value, json};

use super::{EXTENSIONS, Generator, NAMESPACES, PROXIES, SERVICES};

impl Generator {
    pub fn globals(&mut self) -> Globals {
        let server = json!({"extensionRef": {"namespace": "a", "name": "x1"}});
        let default_policy = json!({"descriptors": [{"entries": [{"remoteAddress": {}}]}]});
        let rate_limits = GlobalRateLimits {
            extension: Key::new("a", self.pick(&EXTENSIONS)),
            domain: "test".into(),
            fail_open: false,
            response_headers: false,
            resource_exhausted: false,
            default_policy: self.0.bool().then(|| serde_json::from_value(default_policy).unwrap()),
        };
        Globals {
            enable_external_names: self.0.bool(),
            fallback_certificate: Some(Key::new(self.pick(&["a", "b"]), "c1")),
            client_certificate: self.one_in(4).then(|| Key::new("a", "c2")),
            authorization: self.one_in(4).then(|| serde_json::from_value(server).unwrap()),
            rate_limit_service: self.one_in(3).then_some(rate_limits),
            ..Globals::default()
        }
    }

    /// Now and then, lays one of `choices` over `object`.
    pub(super) fn enrich(
        &mut self,
        mut object: Value,
        choices: fn(&mut Self) -> Vec<Value>,
    ) -> Value {
        while self.one_in(3) {
            let choices = choices(self);
            for (field, value) in self.pick(&choices).as_object().unwrap() {
                object[field] = value.clone();
            }
        }
        object
    }

    pub(super) fn host_policies(&mut self) -> Vec<Value> {
        let tls = json!({"secretName": self.secret_name()});
        let server = json!({"name": self.pick(&EXTENSIONS), "namespace": self.pick(&NAMESPACES)});
        let keys = json!({
            "uri": "https://10.244.9.9/keys",
            "validation": self.sometimes(2, Self::validation),
        });
        vec![
            json!({"tls": {"passthrough": true}}),
            json!({"tls": {"secretName": self.secret_name(), "enableFallbackCertificate": true}}),
            json!({"tls": {"secretName": self.secret_name(), "clientValidation": {
                "caSecret": self.secret_name(),
                "crlSecret": self.sometimes(2, |this| json!(this.secret_name())),
                "skipClientCertValidation": self.one_in(4),
                "forwardClientCertificate": self.sometimes(2, |_| json!({"subject": true})),
            }}}),
            json!({"tls": tls, "authorization": {"extensionRef": server, "authPolicy": self.auth_policy()}}),
            json!({"tls": tls, "jwtProviders": [{"name": "j", "default": self.0.bool(), "remoteJWKS": keys}]}),
            json!({"ipDenyPolicy": [{"source": "Remote", "cidr": self.pick(&["10.1.1.1/8", "::1", "x"])}]}),
            json!({"corsPolicy": {
                "allowOrigin": [self.pick(&["*", "https://a.test", r"https://.*\.test"])],
                "allowMethods": ["GET"],
            }}),
            self.rate_limits(),
        ]
    }

    pub(super) fn route_policies(&mut self) -> Vec<Value> {
        let strategy = self.pick(&["Random", "WeightedLeastRequest", "Cookie", "RequestHash"]);
        let hashes = [json!({"hashSourceIP": true})];
        vec![
            json!({"authPolicy": self.auth_policy()}),
            json!({"jwtVerificationPolicy": self.pick(&[json!({"require": "j"}), json!({"disabled": true})])}),
            json!({"loadBalancerPolicy": {"strategy": strategy, "requestHashPolicies": hashes}}),
            json!({"healthCheckPolicy": {"path": "/health", "intervalSeconds": 600}}),
            json!({"cookieRewritePolicies": [{"name": "id", "secure": self.0.bool()}]}),
            json!({"internalRedirectPolicy": {"redirectResponseCodes": [301, 301, 302]}}),
            json!({"services": [], "requestRedirectPolicy": {"prefix": "/new"}}),
            json!({"services": [], "directResponsePolicy": {"statusCode": 200, "body": "100%"}}),
            self.rate_limits(),
        ]
    }

    pub(super) fn backend_policies(&mut self) -> Vec<Value> {
        vec![
            json!({"protocol": "tls", "validation": self.validation()}),
            json!({"healthPort": 81}),
            json!({"mirror": true}),
            json!({"slowStartPolicy": {"window": "10s"}}),
            json!({"cookieRewritePolicies": [{"name": "id", "sameSite": "Lax"}]}),
        ]
    }

    pub(super) fn tcp_proxy(&mut self) -> Value {
        if self.0.bool() {
            return json!({"include": {"name": self.pick(&PROXIES), "namespace": self.pick(&NAMESPACES)}});
        }
        json!({
            "services": [self.backend()],
            "healthCheckPolicy": self.sometimes(2, |_| json!({"intervalSeconds": 600})),
        })
    }

    pub(super) fn extension(&mut self) -> Value {
        let target = |this: &mut Self| json!({"name": this.pick(&SERVICES), "port": 80, "weight": this.0.u8(..3)});
        let mut services = self.up_to(1, target);
        services.push(target(self));
        json!({"spec": {
            "services": services,
            "protocol": self.pick(&["h2", "h2c"]),
            "validation": self.sometimes(4, Self::validation),
        }})
    }

    fn validation(&mut self) -> Value {
        json!({"caSecret": self.secret_name(), "subjectName": "inner.test"})
    }

    fn auth_policy(&mut self) -> Value {
        json!({"disabled": self.one_in(3), "context": {self.pick(&["k", "l"]): "v"}})
    }

    fn rate_limits(&mut self) -> Value {
        let entry = json!({"genericKey": {"value": "v"}});
        json!({"rateLimitPolicy": {
            "local": self.sometimes(2, |_| json!({"requests": 1000, "unit": "second"})),
            "global": {"disabled": self.one_in(3), "descriptors": [{"entries": [entry]}]},
        }})
    }
}
