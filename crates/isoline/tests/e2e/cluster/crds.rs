//! What an API server makes of objects under Isoline's CRDs. Contour's give the same answers.

use isoline_lab::manifest::{object, proxy};
use isoline_lab::{Cluster, Result, ensure, eventually, isolated, json};

use super::{prepare, serve};

/// A `spec` with a hole, values that may fill it, and values that may not.
type Case = (&'static str, &'static [&'static str], &'static [&'static str]);

const PROXY: &[Case] = &[
    ("virtualhost: $", &["{fqdn: a.test}", "{fqdn: '*.a.test'}"], &["{}", "{fqdn: 'a.*.test'}"]),
    ("virtualhost: {fqdn: a.test, $: {}}", &["tls"], &["tsl"]),
    ("includes: [$]", &["{name: a}"], &["{namespace: a}", "a"]),
    (
        "virtualhost: {fqdn: a.test, corsPolicy: {allowOrigin: $, allowMethods: [GET]}}",
        &["['*']"],
        &["[]"],
    ),
    (
        "virtualhost: {fqdn: a, corsPolicy: {allowOrigin: [b], allowMethods: [GET], maxAge: $}}",
        &["'0'", "10m"],
        &["infinity", "'10'"],
    ),
];

const ROUTE: &[Case] = &[
    (
        "timeoutPolicy: {response: $}",
        &["1h30m", "0.5s", "250ms", "3µs", "infinity", "infinite"],
        &["'5'", "1d", "-1s", "''", "forever"],
    ),
    ("retryPolicy: {count: $}", &["-1", "0", "3"], &["-2", "three", "1.5"]),
    ("retryPolicy: {retryOn: [$]}", &["5xx", "reset"], &["4xx"]),
    ("directResponsePolicy: $", &["{statusCode: 200}"], &["{}", "{statusCode: 600}"]),
    ("requestRedirectPolicy: {path: $}", &["/", "/a/b"], &["a/b"]),
    ("cookieRewritePolicies: [{name: $}]", &["id", "a.b-c"], &["a/b", "'a]'", "\"a\\tb\"", "''"]),
    ("cookieRewritePolicies: [{name: a, pathRewrite: {value: $}}]", &["'/a b'"], &["'/a;b'"]),
    ("services: [{name: a, port: $}]", &["1", "65535"], &["0", "65536", "http"]),
    ("services: [{name: a, port: 80, protocol: $}]", &["h2", "h2c", "tls"], &["h3"]),
    ("services: [{name: a, port: 80, slowStartPolicy: {window: $}}]", &["5s"], &["infinity"]),
    (
        "services: [{name: a, port: 80, validation: {caSecret: c, subjectName: x, subjectNames: $}}]",
        &["[x]", "[x, z]"],
        &["[z, x]", "[]"],
    ),
];

const DELEGATION: &[Case] = &[(
    "delegations: [$]",
    &["{secretName: a, targetNamespaces: ['*']}"],
    &["{secretName: a}", "{targetNamespaces: [a]}"],
)];

const EXTENSION: &[Case] = &[
    ("services: $", &["[{name: a, port: 65535}]"], &["[]", "[{name: a, port: 65536}]"]),
    ("{services: [{name: a, port: 80}], protocol: $}", &["h2", "h2c"], &["tls"]),
    ("{services: [{name: a, port: 80}], protocolVersion: $}", &["v3"], &["v2"]),
];

#[test]
fn objects_are_accepted_refused_defaulted_and_judged_as_under_contour() {
    isolated(async |lab| {
        let (cluster, _pods) = prepare(&lab).await?;
        check(&cluster, "v1", "HTTPProxy", "$", PROXY).await?;
        check(&cluster, "v1", "HTTPProxy", "routes: [{$}]", ROUTE).await?;
        check(&cluster, "v1", "TLSCertificateDelegation", "$", DELEGATION).await?;
        check(&cluster, "v1alpha1", "ExtensionService", "$", EXTENSION).await?;
        only_contours_defaults_are_stored(&cluster).await?;
        let _isoline = serve(&lab, &cluster, &[]).await?;
        an_extensions_status_is_one_condition(&cluster).await
    });
}

/// Server-side apply refuses a field that would be pruned, so what it accepts is stored whole.
async fn check(
    cluster: &Cluster,
    version: &str,
    kind: &str,
    around: &str,
    cases: &[Case],
) -> Result<()> {
    for (spec, good, bad) in cases {
        let apply = async |value: &str| {
            let spec = around.replace('$', &spec.replace('$', value));
            cluster.apply(&object(&format!("projectcontour.io/{version}"), kind, "it", &spec)).await
        };
        for value in *good {
            let outcome = apply(value).await;
            ensure!(outcome.is_ok(), "{spec} refuses {value}: {outcome:?}");
        }
        for value in *bad {
            let outcome = format!("{:?}", apply(value).await);
            ensure!(outcome.contains(".spec") || outcome.contains("spec."), "{value}: {outcome}");
        }
    }
    cluster.delete(kind, "it").await
}

async fn only_contours_defaults_are_stored(cluster: &Cluster) -> Result<()> {
    let route = "{retryPolicy: {}, requestRedirectPolicy: {}, timeoutPolicy: {}}";
    cluster.apply(&proxy("bare", &format!("routes: [{route}]"))).await?;
    let stored = cluster.get("HTTPProxy", "bare").await?;
    let route = json!({
        "retryPolicy": {"count": 1},
        "requestRedirectPolicy": {"statusCode": 302},
        "timeoutPolicy": {},
    });
    assert_eq!(stored["spec"], json!({"routes": [route]}));
    let waiting =
        json!({"currentStatus": "NotReconciled", "description": "Waiting for controller"});
    assert_eq!(stored["status"], waiting);
    Ok(())
}

async fn an_extensions_status_is_one_condition(cluster: &Cluster) -> Result<()> {
    for (service, truth, reason, message) in [
        ("missing", "False", "ErrorPresent", "At least one error present, see Errors for details"),
        ("a", "True", "Valid", "Valid ExtensionService"),
    ] {
        let spec = format!("services: [{{name: {service}, port: 80}}]");
        let kind = "ExtensionService";
        cluster.apply(&object("projectcontour.io/v1alpha1", kind, "auth", &spec)).await?;
        let stored = eventually("it is judged", async || {
            let stored = cluster.get(kind, "auth").await?;
            ensure!(stored["status"]["conditions"][0]["status"] == truth, "{stored}");
            Ok(stored)
        })
        .await?;
        let valid = &stored["status"]["conditions"][0];
        assert_eq!(stored["status"], json!({"conditions": [valid]}));
        assert_eq!(valid["type"], "Valid");
        assert_eq!([&valid["reason"], &valid["message"]], [reason, message]);
        assert_eq!(valid["observedGeneration"], stored["metadata"]["generation"]);
        assert_eq!(valid["errors"][0]["reason"] == "ServiceUnresolvedReference", truth == "False");
    }
    Ok(())
}
