//! Objects that have stopped other controllers, or their Envoys.

use std::collections::BTreeSet;

use isoline_lab::manifest::{endpoints, object, proxy, service, tls_secret};
use isoline_lab::{Certificate, Lab, Result, isolated};

use crate::files::Site;
use crate::support::{
    self, POD_PORT, check_urls, follows, nothing_rejected, presents, root, secure_root,
};

/// Adds `manifests` to a running site. The `cases` must come true, `web.test` must go on following
/// changes, and a new Envoy must start with all of it.
async fn survives(lab: &Lab, manifests: &str, cases: &[(&str, &str)]) -> Result<Site> {
    let site = Site::start(lab, &root("web", "web.test", "a"), &[]).await?;
    for service in ["b", "c"] {
        lab.write("site/routes.yaml", root("web", "web.test", service) + manifests)?;
        follows(lab, &[cases, &[("http://web.test/", service)]].concat()).await?;
    }
    let site = restart_envoy(lab, site).await?;
    check_urls(lab, &[cases, &[("http://web.test/", "c")]].concat()).await?;
    nothing_rejected(&site.envoy).await?;
    Ok(site)
}

async fn restart_envoy(lab: &Lab, site: Site) -> Result<Site> {
    nothing_rejected(&site.envoy).await?;
    site.envoy.kill().await?;
    Ok(Site { envoy: support::envoy(lab).await?, ..site })
}

/// The objects that the log blames for `reason`.
fn blamed(site: &Site, reason: &str) -> Vec<String> {
    let log = site.isoline.log();
    let words = log.lines().filter(|line| line.contains(reason)).flat_map(|line| {
        let (_, object) = line.split_once("object=")?;
        object.split_once("default/")?.1.split(' ').next()
    });
    BTreeSet::from_iter(words).into_iter().map(Into::into).collect()
}

#[test]
fn a_large_regex_works_and_a_lookahead_invalidates_only_its_object() {
    let matching = |name: &str, regex: &str| {
        let route =
            format!("conditions: [{{regex: '{regex}'}}], services: [{{name: a, port: 80}}]");
        proxy(name, &format!("virtualhost: {{fqdn: {name}.test}}\nroutes: [{{{route}}}]"))
    };
    let manifests =
        matching("large", "/orders/[a-z0-9-]{40}/items") + &matching("ahead", "/(?=a).*");
    let order = format!("http://large.test/orders/{}/items", "x".repeat(40));
    isolated(async |lab| {
        let cases = [(&*order, "a"), ("http://ahead.test/a", "404")];
        let site = survives(&lab, &manifests, &cases).await?;
        assert_eq!(blamed(&site, "NotValid"), ["ahead"]);
        Ok(())
    });
}

#[test]
fn hosts_that_differ_only_in_case_conflict_and_other_hosts_go_on() {
    let manifests = root("lower", "shop.test", "a") + &root("upper", "SHOP.test", "b");
    isolated(async |lab| {
        let site = survives(&lab, &manifests, &[("http://shop.test/", "404")]).await?;
        assert_eq!(blamed(&site, "DuplicateVhost"), ["lower", "upper"]);
        Ok(())
    });
}

#[test]
fn an_invalid_access_policy_closes_its_route_and_a_new_envoy_gets_the_others() {
    let parent = "
        virtualhost: {fqdn: shop.test}
        routes: [{services: [{name: a, port: 80}]}]
        includes: [{name: guarded, conditions: [{prefix: /private}]}]";
    let guarded = "
        routes:
          - services: [{name: b, port: 80}]
            ipAllowPolicy: [{source: Peer, cidr: not-a-network}]";
    let manifests = proxy("parent", parent) + &proxy("guarded", guarded);
    isolated(async |lab| {
        let cases = [("http://shop.test/private", "503"), ("http://shop.test/", "a")];
        let site = survives(&lab, &manifests, &cases).await?;
        assert_eq!(blamed(&site, "ipAllowPolicy"), ["guarded"]);
        Ok(())
    });
}

#[test]
fn a_route_to_an_external_name_that_never_resolves_holds_up_nothing() {
    let spec = "{type: ExternalName, externalName: nowhere.invalid, ports: [{port: 80}]}";
    let manifests = object("v1", "Service", "away", spec) + &root("away", "away.test", "away");
    isolated(async |lab| {
        survives(&lab, &manifests, &[("http://away.test/", "503")]).await.map(drop)
    });
}

#[test]
fn a_missing_service_of_weight_zero_takes_no_traffic() {
    let spec = "
        virtualhost: {fqdn: split.test}
        routes:
          - services: [{name: a, port: 80, weight: 100}, {name: absent, port: 80, weight: 0}]";
    isolated(async |lab| {
        survives(&lab, &proxy("split", spec), &[("http://split.test/", "a"); 30]).await.map(drop)
    });
}

#[test]
fn a_wrong_key_or_an_expired_leaf_affects_one_host_of_thirty() {
    isolated(async |lab| {
        let hosts = Vec::from_iter((0..30).map(|n| format!("host-{n}.test")));
        let urls = Vec::from_iter(hosts.iter().map(|host| format!("https://{host}/")));
        let certificates = hosts.iter().map(|host| Certificate::self_signed(&[host]));
        let mut certificates = certificates.collect::<Result<Vec<_>>>()?;
        let manifests = |certificates: &[Certificate]| -> String {
            let each = hosts.iter().zip(certificates);
            each.map(|(host, it)| tls_secret(host, it) + &secure_root(host, host, host, "a"))
                .collect()
        };
        let mut cases = Vec::from_iter(urls.iter().map(|url| (url.as_str(), "a")));
        let site = Site::start(&lab, &manifests(&certificates), &[]).await?;
        check_urls(&lab, &cases).await?;

        certificates[7].key_pem = certificates[8].key_pem.clone();
        lab.write("site/routes.yaml", manifests(&certificates))?;
        cases[7].1 = "refused";
        follows(&lab, &cases).await?;
        let site = restart_envoy(&lab, site).await?;
        check_urls(&lab, &cases).await?;
        assert_eq!(blamed(&site, "SecretNotValid"), ["host-7.test"]);

        certificates[7] = Certificate::expired(&hosts[7])?;
        lab.write("site/routes.yaml", manifests(&certificates))?;
        presents(&lab, &urls[7], &certificates[7]).await?;
        let site = restart_envoy(&lab, site).await?;
        for (url, certificate) in urls.iter().zip(&certificates) {
            presents(&lab, url, certificate).await?;
        }
        nothing_rejected(&site.envoy).await
    });
}

#[test]
fn an_ipv6_first_cluster_gets_each_pod_once_and_its_probes_answered() {
    let (one, two, three) = ("fd00:10:244::1", "fd00:10:244::2", "fd00:10:244::3");
    let with_families = |name, families: &str, pods| {
        service(name, POD_PORT, pods)
            .replace("spec:\n", &format!("spec:\n  ipFamilies: {families}\n"))
    };
    let manifests = [
        with_families("six", "[IPv6]", &[one][..]),
        with_families("dual", "[IPv6, IPv4]", &[two, three][..]),
        endpoints("dual", POD_PORT, &["10.244.1.2", "10.244.1.3"])
            .replace("  name: dual\n", "  name: dual-ipv4\n"),
        root("six", "six.test", "six"),
        root("dual", "dual.test", "dual"),
    ]
    .concat();
    isolated(async |lab| {
        let flags = ["--stats-address=::", "--health-address=::", "--http-address=::"];
        let site = Site::start(&lab, &manifests, &flags).await?;
        check_urls(&lab, &[("http://six.test/", one)]).await?;
        let mut pods = BTreeSet::new();
        for _ in 0..8 {
            pods.insert(lab.get("http://dual.test/").echo().await?.address);
        }
        assert_eq!(Vec::from_iter(pods), [two, three]);
        assert_eq!(site.envoy.stat("cluster.default_dual_80.membership_total").await?, 2);
        for address in ["[::1]", "10.244.5.5"] {
            lab.get(&format!("http://{address}:8002/ready")).expect(200).await?;
            lab.get(&format!("http://{address}:8000/readyz")).expect(200).await?;
        }
        nothing_rejected(&site.envoy).await
    });
}
