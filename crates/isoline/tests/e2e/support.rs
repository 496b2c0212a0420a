//! What the tests share: three Services, and ways to say where a request went.

use std::env;
use std::ops::Range;

use isoline_lab::{
    Certificate, Context, Envoy, Finished, Lab, Request, Result, ensure, eventually,
    isolated_with_each, manifest,
};

/// The binary under test.
pub const ISOLINE: &str = env!("CARGO_BIN_EXE_isoline");

/// The port that every pod listens on.
pub const POD_PORT: u16 = 9000;

const PODS: [(&str, &str); 3] = [("a", "10.244.0.1"), ("b", "10.244.0.2"), ("c", "10.244.0.3")];

pub const SHARDED: &str = "--envoy-layout=sharded";

/// Runs a whole test once for each layout, since both must route every request alike.
#[track_caller]
pub fn on_both_layouts(body: impl AsyncFnOnce(Lab) -> Result<()>) {
    isolated_with_each(&["--envoy-layout=standard", SHARDED], body);
}

/// Those of the property tests: few, unless `ISOLINE_SEEDS` asks for others.
pub fn seeds() -> Result<Range<u64>> {
    let text = env::var("ISOLINE_SEEDS").unwrap_or("0..2".into());
    let (first, end) = text.split_once("..").context("ISOLINE_SEEDS is a range, as in 0..50")?;
    Ok(first.parse()?..end.parse()?)
}

/// The Services `a`, `b` and `c` in `namespace`, with one pod each.
pub fn services(namespace: &str) -> String {
    PODS.map(|(name, pod)| manifest::service(&format!("{namespace}/{name}"), POD_PORT, &[pod]))
        .concat()
}

/// An HTTPProxy that sends all of `fqdn` to one Service.
pub fn root(id: &str, fqdn: &str, service: &str) -> String {
    let spec = format!(
        "virtualhost: {{fqdn: '{fqdn}'}}\nroutes: [{{services: [{{name: {service}, port: 80}}]}}]"
    );
    manifest::proxy(id, &spec)
}

/// A [`root`] that terminates TLS with `secret`.
pub fn secure_root(id: &str, fqdn: &str, secret: &str, service: &str) -> String {
    root(id, fqdn, service).replace("{fqdn:", &format!("{{tls: {{secretName: {secret}}}, fqdn:"))
}

/// An Ingress backend, as YAML.
pub fn backend(service: &str) -> String {
    format!("{{service: {{name: {service}, port: {{number: 80}}}}}}")
}

/// The `rules` of an Ingress that sends all of `host` to one Service, as YAML.
pub fn rules(host: &str, service: &str) -> String {
    let path = format!("{{path: /, pathType: Prefix, backend: {}}}", backend(service));
    format!("rules: [{{host: '{host}', http: {{paths: [{path}]}}}}]")
}

/// Starts an Envoy from `isoline bootstrap`, and waits until it is ready.
pub async fn envoy(lab: &Lab) -> Result<Envoy> {
    lab.envoy(&lab.bootstrap(ISOLINE, &[]).await?).await
}

/// Where a request went: `a`, `b` or `c`, another pod's address, Envoy's own status code, or
/// `refused` if there was no response.
pub async fn outcome(request: &Request) -> String {
    let Ok(response) = request.send().await else { return "refused".into() };
    let Ok(echo) = response.clone().ok().and_then(|response| response.echo()) else {
        return response.status.to_string();
    };
    let known = PODS.iter().find(|(_, pod)| *pod == echo.address);
    known.map_or(echo.address, |(name, _)| (*name).into())
}

/// Checks the [`outcome`] of each request, and reports all that differ.
pub async fn check(cases: impl IntoIterator<Item = (Request, &str)>) -> Result<()> {
    let mut wrong = Vec::new();
    for (request, expected) in cases {
        let actual = outcome(&request).await;
        if actual != expected {
            wrong.push(format!("{request}: {actual} instead of {expected}"));
        }
    }
    ensure!(wrong.is_empty(), "{}", wrong.join("\n"));
    Ok(())
}

/// [`check`] for plain GET requests.
pub async fn check_urls(lab: &Lab, cases: &[(&str, &str)]) -> Result<()> {
    check(cases.iter().map(|&(url, expected)| (lab.get(url), expected))).await
}

/// Waits until [`check_urls`] passes.
pub async fn follows(lab: &Lab, cases: &[(&str, &str)]) -> Result<()> {
    eventually("traffic follows", async || check_urls(lab, cases).await).await
}

/// Waits until `url` is served under `certificate`.
pub async fn presents(lab: &Lab, url: &str, certificate: &Certificate) -> Result<()> {
    eventually("the certificate is presented", async || {
        let response = lab.get(url).expect(200).await?;
        ensure!(response.certificate.as_ref() == Some(&certificate.der), "{url} has another");
        Ok(())
    })
    .await
}

/// Fails if Envoy has refused any configuration.
pub async fn nothing_rejected(envoy: &Envoy) -> Result<()> {
    ensure!(envoy.rejections().await? == 0, "Envoy rejected an update:\n{}", envoy.log());
    Ok(())
}

/// Checks that a process failed without a panic, and said why in its last line and only there.
pub fn failed_saying(finished: &Finished, parts: &[&str]) -> Result<()> {
    let Finished { status, log } = finished;
    ensure!(matches!(status.code(), Some(1 | 2)), "it ended with {status}:\n{log}");
    let says = |line: &&str| parts.iter().all(|part| line.contains(part));
    let only_last = log.lines().filter(says).eq(log.lines().last());
    ensure!(only_last && !log.is_empty(), "the last line alone should have {parts:?}:\n{log}");
    Ok(())
}
