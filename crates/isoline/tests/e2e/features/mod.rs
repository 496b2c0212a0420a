//! The traffic of each folder of `tests/fixtures`. See `docs/testing.md`.

mod generated;
#[cfg(test)]
mod generator;
mod slow_start;

use isoline_lab::fixture::{Fixture, Subject};

use crate::support::{ISOLINE, envoy, nothing_rejected, on_both_layouts};

/// A test for each fixture, named as its folder.
macro_rules! fixtures {
    ($($name:ident,)*) => {
        const TESTED: &[&str] = &[$(stringify!($name)),*];
        $(
            #[test]
            fn $name() {
                serves(stringify!($name));
            }
        )*
    };
}

fixtures! {
    authorization,
    balancing,
    client_validation,
    cookie_rewriting,
    cors,
    delegation,
    direct_responses,
    extension_services,
    external_names,
    fallback_certificate,
    fallback_missing,
    forwarding,
    gateway_authorization,
    gateway_backends,
    gateway_routes,
    global_authorization,
    global_headers,
    global_headers_not_on_ingress,
    global_rate_limits,
    grpc,
    health_checks,
    inclusion,
    ingress_traffic,
    internal_redirects,
    invalid_objects,
    ip_filters,
    jwt,
    local_rate_limits,
    matching,
    mirroring,
    rate_limits_fail_open,
    redirects,
    service_annotations,
    tcp_proxy,
    tls_settings,
    tls_versions,
    tracing,
    upstream_validation,
    websockets,
}

#[test]
fn every_fixture_with_traffic_has_a_test() {
    let fixtures = Fixture::all().unwrap().into_iter().filter(|it| it.expected.is_some());
    assert_eq!(fixtures.map(|it| it.name.replace('-', "_")).collect::<Vec<_>>(), TESTED);
}

fn serves(name: &str) {
    on_both_layouts(async |lab| {
        let fixture = Fixture::named(&name.replace('_', "-"))?;
        let peers = lab.peers().await?;
        let objects = lab.write("objects.yaml", fixture.manifests(peers.cast())?)?;
        let serve = lab.isoline(ISOLINE).arg("--insecure").from(objects);
        let _isoline = serve.args(fixture.flags()).start().await?;
        let envoy = envoy(&lab).await?;
        nothing_rejected(&envoy).await?;
        fixture.check(&peers, Subject::Isoline).await?;
        nothing_rejected(&envoy).await
    });
}
