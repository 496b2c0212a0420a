//! The compiler alone, for tests that look at the model.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use isoline_api::{Event, Record};
use isoline_base::{Key, Kind, ObjectRef};
use isoline_compile::{Compiler, Globals, Settings};
use isoline_lab::{Authority, manifest};
use isoline_model::{
    Action, Contribution, Forward, GatewayPolicy, ListenerProtocol, PathMatch, Route, Verdict,
};
use serde_json::{Value, json};

use crate::harness::{CERTIFICATES, events, object};

/// An authority's certificate, and its revocation list.
pub static TRUST: LazyLock<[String; 2]> = LazyLock::new(|| {
    let authority = Authority::new("test").unwrap();
    [authority.cert_pem.clone(), authority.revocations().unwrap()]
});

pub const WEB: &str = "services: [{name: web, port: 80}]";

pub struct Compiled {
    pub compiler: Compiler,
    pub contributions: Vec<Arc<Contribution>>,
    pub gateway: Arc<GatewayPolicy>,
    /// Every Secret that has been asked for.
    pub fetched: Vec<String>,
    verdicts: BTreeMap<ObjectRef, Option<Verdict>>,
    secrets: BTreeMap<Key, Event>,
}

pub fn secret(id: &str, entries: Value) -> String {
    let (namespace, name) = id.split_once('/').unwrap_or(("default", id));
    let metadata = json!({"namespace": namespace, "name": name});
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": entries});
    format!("---\n{secret}\n")
}

pub fn extension(id: &str, spec: &str) -> String {
    manifest::object("projectcontour.io/v1alpha1", "ExtensionService", id, spec)
}

/// The HTTPProxy `a`, for `a.test`. The arguments are fields in YAML's flow style.
pub fn root(host: &str, rest: &str) -> String {
    manifest::proxy("a", &format!("{{virtualhost: {{fqdn: a.test, {host}}}, {rest}}}"))
}

impl Compiled {
    /// After a cold start on `manifests`, the Service `web`, the ExtensionService `auth`, and the
    /// Secrets `cert`, `trust` and `other/trust`.
    pub fn with_globals(globals: Globals, manifests: &str) -> Self {
        let settings = Settings { globals, ..Settings::default() };
        settings.validate().unwrap();
        let (contributions, gateway, fetched, verdicts, secrets) = Default::default();
        let compiler = Compiler::new(settings);
        let mut this = Self { compiler, contributions, gateway, fetched, verdicts, secrets };
        let trust = json!({"ca.crt": TRUST[0], "crl.pem": TRUST[1]});
        let [certificate, _] = &*CERTIFICATES;
        let common = [
            manifest::object(
                "v1",
                "Service",
                "web",
                "ports: [{name: http, port: 80}, {name: health, port: 81}]",
            ),
            extension("auth", &format!("{{protocol: h2c, {WEB}}}")),
            secret(
                "cert",
                json!({"tls.crt": certificate.cert_pem, "tls.key": certificate.key_pem, "ca.crt": TRUST[0]}),
            ),
            secret("trust", trust.clone()),
            secret("other/trust", trust),
        ];
        this.send([events(&common.concat()), events(manifests), vec![Event::Synced]].concat());
        this
    }

    pub fn with(manifests: &str) -> Self {
        Self::with_globals(Globals::default(), manifests)
    }

    /// Returns how many units that compiled.
    pub fn send(&mut self, events: Vec<Event>) -> usize {
        for event in events {
            if let Event::Apply(key, Record::Secret(secret)) = &event {
                self.secrets.insert(key.clone(), Event::Fetched(key.clone(), secret.clone()));
            }
            self.compiler.apply(event);
        }
        let output = self.compiler.settle();
        let is_removed = |old: &_| output.delta.removed.iter().any(|gone| Arc::ptr_eq(old, gone));
        self.contributions.retain(|old| !is_removed(old));
        self.contributions.extend(output.delta.added);
        self.gateway = output.delta.gateway.unwrap_or(self.gateway.clone());
        self.verdicts.extend(output.reports.into_iter().map(|it| (it.object, it.verdict)));
        self.fetched.extend(output.fetch.iter().map(Key::to_string));
        let answers: Vec<_> = output.fetch.iter().map(|key| self.secrets[key].clone()).collect();
        output.compiled + if answers.is_empty() { 0 } else { self.send(answers) }
    }

    /// The diagnostics of an object in `default`, each as `type/reason: message`.
    pub fn faults(&self, kind: Kind, name: &str) -> Vec<String> {
        let verdict = self.verdicts[&object(kind, &format!("default/{name}"))].as_ref().unwrap();
        verdict.diagnostics.iter().map(ToString::to_string).collect()
    }

    /// Asserts that each diagnostic starts with a type and reason of `expected`, and mentions what
    /// follows the space there.
    #[track_caller]
    pub fn expect(&self, kind: Kind, name: &str, expected: &[&str]) {
        let found = self.faults(kind, name);
        let fits = |(found, expected): (&String, &&str)| {
            let (reason, mention) = expected.split_once(' ').unwrap_or((expected, ""));
            found.starts_with(&format!("{reason}:")) && found.contains(mention)
        };
        let all_fit = found.len() == expected.len() && found.iter().zip(expected).all(fits);
        assert!(all_fit, "expected {expected:?}, found {found:#?}");
    }

    /// The contributions to `a.test`, the one that wins conflicts first.
    pub fn on(&self, protocol: ListenerProtocol) -> Vec<&Contribution> {
        let all = self.contributions.iter().map(Arc::as_ref);
        let mut own: Vec<_> =
            all.filter(|it| it.listener.protocol == protocol && it.host == "a.test").collect();
        own.sort_by(|a, b| b.precedence().cmp(&a.precedence()));
        own
    }

    /// The prefix route that takes `path`.
    pub fn route(&self, protocol: ListenerProtocol, path: &str) -> Option<&Route> {
        let takes = |route: &&Route| match &route.matches.path {
            PathMatch::Prefix(prefix) | PathMatch::Segments(prefix) => path.starts_with(&**prefix),
            _ => false,
        };
        let routes = self.on(protocol).into_iter().flat_map(|it| it.routes.iter().rev());
        routes.map(Arc::as_ref).filter(takes).min_by_key(|route| &route.matches)
    }

    /// What happens to a request, in a word.
    pub fn fate(&self, protocol: ListenerProtocol, path: &str) -> String {
        match self.route(protocol, path).map(|route| &route.action) {
            None => "unrouted".into(),
            Some(Action::Forward(_)) => "forwarded".into(),
            Some(Action::RedirectToHttps) => "https".into(),
            Some(Action::Respond(status)) => status.to_string(),
            Some(Action::Redirect(redirect)) => redirect.status.to_string(),
            Some(Action::Direct(response)) => response.status.to_string(),
        }
    }

    /// Where a plain request for `/` goes.
    pub fn forward(&self) -> &Forward {
        match &self.route(ListenerProtocol::Http, "/").unwrap().action {
            Action::Forward(forward) => forward,
            other => panic!("{other:?}"),
        }
    }
}
