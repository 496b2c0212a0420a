//! The Ingress front end. A fault costs only the path or the certificate that has it.

mod annotations;
mod path;

use std::collections::BTreeMap;
use std::sync::Arc;

use isoline_api::record::{Ingress, IngressPath, IngressTls, PathType};
use isoline_base::{Key, Kind, ObjectRef, Str};
use isoline_model::{Action, Contribution, Diagnostic, HostTls, Reason, Route, Topic};

use self::annotations::Options;
use crate::Compiler;
use crate::policy::host::lower_case;
use crate::policy::regex::RegexBudget;
use crate::policy::{UNAVAILABLE, ignored, secret, tls};
use crate::store::Context;
use crate::unit::{Outcome, Tier};

const EVERY_HOST: &str = "*";

/// What an Ingress gives one host.
#[derive(Default)]
struct Host {
    tls: Option<HostTls>,
    routes: Vec<Arc<Route>>,
}

struct Compilation<'a, 'store> {
    context: &'a mut Context<'store>,
    key: &'a Key,
    ingress: &'a Ingress,
    options: Options<'a>,
    budget: RegexBudget,
    outcome: Outcome,
}

impl Compiler {
    /// For each route that `ingress` gives in `contribution`, an index into its paths. `None` for
    /// its default backend.
    pub fn paths_behind(ingress: &Ingress, contribution: &Contribution) -> Option<Vec<usize>> {
        let is_here = |written: &IngressPath| match written.host.as_str() {
            "" => contribution.host == EVERY_HOST,
            host => host.eq_ignore_ascii_case(&contribution.host),
        };
        let mut paths = ingress.paths.iter().enumerate().filter(|(_, written)| is_here(written));
        let indexes = contribution.routes.iter().map_while(|route| {
            let gives = |written| path::matched(written).is_ok_and(|it| it == route.matches.path);
            paths.find(|(_, written)| gives(written)).map(|(index, _)| index)
        });
        Tier::Ingress.holds(&contribution.rank).then(|| indexes.collect())
    }
}

pub(crate) fn compile(context: &mut Context<'_>, key: &Key) -> Outcome {
    let mut outcome = Outcome::default();
    let Some(ingress) = context.own_ingress(key) else { return outcome };
    let options = Options::read(&ingress.annotations, &mut outcome.diagnostics);
    let mut compilation =
        Compilation { context, key, ingress, options, budget: RegexBudget::default(), outcome };

    let mut hosts = BTreeMap::new();
    for entry in &ingress.tls {
        compilation.add_certificate(&mut hosts, entry);
    }
    for path in &ingress.paths {
        compilation.add_path(&mut hosts, path);
    }
    compilation.contribute(Tier::Ingress, hosts);

    if let Some(backend) = ingress.default_backend.clone() {
        let (host, path) = Default::default();
        let everything = IngressPath { host, path, path_type: PathType::Prefix, backend };
        let mut hosts = BTreeMap::new();
        compilation.add_path(&mut hosts, &everything);
        compilation.contribute(Tier::IngressDefaultBackend, hosts);
    }
    compilation.outcome
}

impl Compilation<'_, '_> {
    fn add_certificate(&mut self, hosts: &mut BTreeMap<Str, Host>, entry: &IngressTls) {
        let diagnostics = &mut self.outcome.diagnostics;
        if entry.hosts.is_empty() {
            let what = format_args!("the TLS entry for Secret {:?}", entry.secret);
            return diagnostics.push(ignored(what, "it lists no hosts"));
        }
        let namespace = &self.key.namespace;
        let home = match self.options.certificate_namespace {
            "" => namespace.clone(),
            elsewhere => elsewhere.into(),
        };
        let written = tls::Written {
            namespace,
            secret: secret::key(&entry.secret, &home),
            min_version: self.options.min_tls_version,
            max_version: self.options.max_tls_version,
        };
        let tls = match tls::compile(self.context, &written, diagnostics) {
            Ok(tls) => tls,
            Err(fault) => return diagnostics.push(fault),
        };
        for written in &entry.hosts {
            match host_name(written) {
                Ok(host) => hosts.entry(host).or_default().tls = Some(tls.clone()),
                Err(fault) => diagnostics.push(fault),
            }
        }
    }

    fn add_path(&mut self, hosts: &mut BTreeMap<Str, Host>, written: &IngressPath) {
        let Self { context, key, options, budget, outcome: Outcome { diagnostics, .. }, .. } = self;
        let host =
            if written.host.is_empty() { Ok(EVERY_HOST.into()) } else { host_name(&written.host) };
        let compiled = host.and_then(|host| {
            let route =
                path::compile(context, &key.namespace, &host, written, options, diagnostics)?;
            budget.charge_route(&route).map(|()| (host, route))
        });
        match compiled {
            Ok((host, route)) => hosts.entry(host).or_default().routes.push(Arc::new(route)),
            Err(fault) => diagnostics.push(fault),
        }
    }

    fn contribute(&mut self, tier: Tier, hosts: BTreeMap<Str, Host>) {
        let settings = self.context.settings();
        // The older Ingress wins, so that a new one cannot take over a live path.
        let seniority = !u32::try_from(self.ingress.created).unwrap_or_default();
        for (host, Host { tls, routes }) in hosts {
            let http = self.http_routes(&routes);
            // One Ingress may hold the certificate for the paths of many.
            let facts = self.context.host(&host);
            let secure = tls.is_some() || facts.ingress_certificates > 0;
            let https = if secure { routes.into() } else { Box::default() };
            for (listener, routes, tls, closures) in [
                (&settings.http, http, None, facts.plain_closures),
                (&settings.https, https, tls, facts.secure_closures),
            ] {
                let routes = if closures > 0 {
                    answering(&routes, &Action::Respond(UNAVAILABLE))
                } else {
                    routes
                };
                if !routes.is_empty() || tls.is_some() {
                    self.outcome.contributions.push(Contribution {
                        origin: ObjectRef::new(Kind::Ingress, self.key.clone()),
                        rank: tier.rank([seniority]),
                        listener: listener.clone(),
                        host: host.clone(),
                        role: None,
                        tls,
                        policy: None,
                        routes,
                    });
                }
            }
        }
    }

    fn http_routes(&self, routes: &[Arc<Route>]) -> Box<[Arc<Route>]> {
        let globals = &self.context.settings().globals;
        let is_opt_in = globals.authorization.is_some() && !globals.authorizes_by_default();
        let checked = |route: &Arc<Route>| Arc::new(path::checked(Route::clone(route)));
        match self.options {
            Options { force_https: true, .. } => answering(routes, &Action::RedirectToHttps),
            // As in Contour, turning the global check off by default does not reach these.
            Options { allow_http: true, .. } if is_opt_in => routes.iter().map(checked).collect(),
            Options { allow_http: true, .. } => routes.into(),
            _ => Box::default(),
        }
    }
}

/// The matches of `routes`, each with `action`.
fn answering(routes: &[Arc<Route>], action: &Action) -> Box<[Arc<Route>]> {
    routes.iter().map(|route| Arc::new(Route::new(route.matches.clone(), action.clone()))).collect()
}

fn host_name(written: &Str) -> Result<Str, Diagnostic> {
    let host = lower_case(written);
    isoline_vet::host(&host).map(|()| host).map_err(|error| {
        let message = format_args!("host {written:?}: {error}");
        Diagnostic::new(Topic::VirtualHostError, Reason::FieldNotValid, message)
    })
}
