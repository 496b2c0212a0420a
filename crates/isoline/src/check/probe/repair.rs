//! Cuts the faults out of an HTTPProxy, so that the compiler goes on to the rest of it.
//!
//! Every route and include keeps its index, and a part that is cut down gets a host or a path of
//! its own, so that it is in no other's way.

use std::sync::Arc;

use isoline_api::httpproxy::{
    Condition, DirectResponsePolicy, Include, Route, Service, Spec, Tls, VirtualHost,
};
use isoline_api::record::{FieldFault, HttpProxy};
use isoline_api::{Packed, Record};
use isoline_base::{Key, Str};
use isoline_compile::Settings;
use isoline_model::{Reason, Verdict};

use crate::check::lack::split_path;

const RENAMED: &str = ".renamed.isoline.invalid";
const BARE: &str = ".bare.isoline.invalid";

/// Whether `host` was made up here.
pub fn is_made_up(host: &str) -> bool {
    host.ends_with(RENAMED) || is_bare(host)
}

/// Whether it also has none of the policies that its routes may rely on.
pub fn is_bare(host: &str) -> bool {
    host.ends_with(BARE)
}

/// `written` without what `verdict` finds fault with, unless there is no more to be done.
pub fn proxy(
    key: &Key,
    written: &HttpProxy,
    verdict: &Verdict,
    serial: usize,
) -> Option<HttpProxy> {
    // An item that is no object has been left out, which shifts the indexes of the rest.
    let is_item = |path: &str| path.ends_with(']') && path.matches('.').count() == 1;
    if written.faults.iter().any(|it| is_item(&it.path) || it.path.starts_with("spec.tcpproxy")) {
        return None;
    }
    let before = written.spec.unpack();
    let mut spec = before.clone();
    let mut host_is_at_fault = false;
    for fault in &written.faults {
        cut_item(key, &mut spec, &fault.path);
        host_is_at_fault |= fault.path.starts_with("spec.virtualhost");
    }
    let errors = verdict.diagnostics.iter().filter(|it| !it.is_warning());
    // Until the unreadable fields are out, other errors may only follow from them.
    for error in errors.filter(|_| written.faults.is_empty()) {
        let path = split_path(&error.message).0;
        let is_of_item = path.starts_with("spec.routes") || path.starts_with("spec.includes");
        match (error.reason, &mut spec.virtualhost) {
            (Reason::ServiceUnresolvedReference | Reason::IncludeNotFound, _) if is_of_item => {}
            _ if is_of_item => cut_item(key, &mut spec, path),
            (Reason::DuplicateVhost, Some(host)) => {
                host.fqdn = format!("n{serial}{RENAMED}").into()
            }
            (reason, _) => host_is_at_fault |= reason != Reason::ErrorIdentifyingListener,
        }
    }
    if host_is_at_fault {
        cut_host(&mut spec, serial);
    }
    let is_changed = spec != before || !written.faults.is_empty();
    is_changed.then(|| HttpProxy {
        spec: Packed::new(&spec),
        faults: Box::default(),
        ..written.clone()
    })
}

/// Leaves the route or the include at `path` only the names that it refers to.
fn cut_item(key: &Key, spec: &mut Spec, path: &str) {
    let place = FieldFault::new(path, "");
    let own_path = |index| Str::from(format!("/.isoline/{key}/{index}/"));
    if let Some(index) = place.index_in("spec.includes")
        && let Some(include) = spec.includes.get_mut(index)
    {
        include.conditions = [Condition { prefix: own_path(index), ..Condition::default() }].into();
    }
    if let Some(index) = place.index_in("spec.routes")
        && let Some(route) = spec.routes.get_mut(index)
    {
        let sound = route.services.iter().filter(|it| (1..=65535).contains(&it.port));
        let named =
            |it: &Service| Service { name: it.name.clone(), port: it.port, ..Service::default() };
        let services: Box<[_]> = sound.map(named).collect();
        let answer = DirectResponsePolicy { status_code: 200, ..Default::default() };
        *route = Route {
            conditions: [Condition { exact: own_path(index), ..Condition::default() }].into(),
            direct_response_policy: services.is_empty().then(|| Box::new(answer)),
            services,
            ..Route::default()
        };
    }
}

/// Leaves the virtual host only its certificate, and the second time not even that.
fn cut_host(spec: &mut Spec, serial: usize) {
    let Some(host) = &mut spec.virtualhost else { return };
    let is_first = !is_bare(&host.fqdn);
    let fqdn = if is_first { format!("n{serial}{BARE}").into() } else { host.fqdn.clone() };
    let is_clear = |tls: &Tls| tls.secret_name.is_empty() == tls.passthrough;
    let tls = host.tls.take().filter(|tls| is_first && is_clear(tls)).map(|tls| {
        let Tls { secret_name, passthrough, .. } = *tls;
        Box::new(Tls { secret_name, passthrough, ..Tls::default() })
    });
    spec.tcpproxy = spec.tcpproxy.take().filter(|_| tls.is_some());
    **host = VirtualHost { fqdn, tls, ..VirtualHost::default() };
}

/// The HTTPProxies that the one at `key` includes, in either way.
pub fn included(key: &Key, spec: &Spec) -> Vec<Key> {
    let of_tcp = spec.tcpproxy.iter().flat_map(|tcp| tcp.include.iter().chain(&tcp.includes));
    let names = spec.includes.iter().map(|it| (&it.namespace, &it.name));
    let target = |(namespace, name): (&Str, &Str)| {
        let namespace = if namespace.is_empty() { &key.namespace } else { namespace };
        Key::new(namespace.clone(), name.clone())
    };
    names.chain(of_tcp.map(|it| (&it.namespace, &it.name))).map(target).collect()
}

/// A root that includes the `orphan` at `key`.
pub fn root_for(
    key: &Key,
    orphan: &HttpProxy,
    settings: &Settings,
    serial: usize,
) -> (Key, Record) {
    let Key { namespace, name } = key.clone();
    let home = settings.root_namespaces.first().unwrap_or(&key.namespace);
    let host = VirtualHost { fqdn: format!("n{serial}{BARE}").into(), ..VirtualHost::default() };
    let spec = Spec {
        virtualhost: Some(Box::new(host)),
        includes: [Include { name, namespace, ..Include::default() }].into(),
        ..Spec::default()
    };
    let root = HttpProxy { spec: Packed::new(&spec), faults: Box::default(), ..orphan.clone() };
    (Key::new(home.clone(), format!("root:{serial}")), Record::HttpProxy(Arc::new(root)))
}
