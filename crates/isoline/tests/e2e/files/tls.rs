use isoline_lab::Certificate;
use isoline_lab::manifest::{object, proxy, tls_secret};

use super::Site;
use crate::support::{
    check, check_urls, nothing_rejected, on_both_layouts, presents, root, secure_root,
};

#[test]
fn each_host_is_served_under_its_own_certificate_and_only_that() {
    on_both_layouts(async |lab| {
        let one = Certificate::self_signed(&["one.test"])?;
        let wild = Certificate::self_signed(&["*.wild.test"])?;
        let manifests = [
            tls_secret("one", &one),
            tls_secret("wild", &wild),
            secure_root("one", "one.test", "one", "a"),
            secure_root("sharing", "sharing.test", "one", "b"),
            secure_root("wild", "*.wild.test", "wild", "c"),
            secure_root("under", "www.wild.test", "one", "b"),
            secure_root("deeper", "*.eu.wild.test", "wild", "a"),
            root("plain", "plain.test", "a"),
        ];
        let site = Site::start(&lab, &manifests.concat(), &[]).await?;
        check([
            (lab.get("https://one.test/"), "a"),
            (lab.get("https://one.test/").http2(), "a"),
            (lab.get("https://ONE.test:8443/").sni("one.test"), "a"),
            (lab.get("https://sharing.test/"), "b"),
            (lab.get("https://eu.wild.test/"), "c"),
            (lab.get("https://us.wild.test/").sni("eu.wild.test"), "c"),
            (lab.get("https://www.wild.test/"), "b"),
            (lab.get("https://fr.eu.wild.test/"), "a"),
            (lab.get("https://www.wild.test/").sni("eu.wild.test"), "421"),
            (lab.get("https://eu.wild.test/").sni("www.wild.test"), "421"),
            (lab.get("https://sharing.test/").sni("one.test"), "421"),
            (lab.get("https://plain.test/").sni("one.test"), "421"),
            (lab.get("https://one.test/").sni("eu.wild.test").http2(), "421"),
            (lab.get("https://plain.test/"), "refused"),
            (lab.get("https://one.test/").sni("127.0.0.1"), "refused"),
        ])
        .await?;
        presents(&lab, "https://one.test/", &one).await?;
        presents(&lab, "https://www.wild.test/", &one).await?;
        presents(&lab, "https://eu.wild.test/", &wild).await?;
        let echo = lab.get("https://one.test/").echo().await?;
        assert_eq!(echo.header("x-forwarded-proto"), Some("https"));
        nothing_rejected(&site.envoy).await
    });
}

#[test]
fn plain_requests_are_redirected_unless_permitted() {
    let spec = "
        virtualhost: {fqdn: web.test, tls: {secretName: web}}
        routes:
          - services: [{name: a, port: 80}]
          - {conditions: [{prefix: /open}], permitInsecure: true, services: [{name: b, port: 80}]}";
    on_both_layouts(async |lab| {
        let secret = tls_secret("web", &Certificate::self_signed(&["web.test"])?);
        let _site = Site::start(&lab, &(secret + &proxy("web", spec)), &[]).await?;
        let redirect = lab.get("http://web.test/x?q=1").expect(301).await?;
        assert_eq!(redirect.header("location"), Some("https://web.test/x?q=1"));
        check_urls(&lab, &[("http://web.test/open", "b"), ("https://web.test/open", "b")]).await
    });
}

#[test]
fn a_missing_or_mismatched_secret_takes_down_only_its_host() {
    on_both_layouts(async |lab| {
        let good = Certificate::self_signed(&["good.test"])?;
        let key_pem = good.key_pem.clone();
        let mismatched = Certificate { key_pem, ..Certificate::self_signed(&["bad.test"])? };
        let manifests = [
            tls_secret("good", &good),
            tls_secret("bad", &mismatched),
            secure_root("good", "good.test", "good", "a"),
            secure_root("bad", "bad.test", "bad", "a"),
            secure_root("absent", "absent.test", "absent", "a"),
        ];
        let site = Site::start(&lab, &manifests.concat(), &[]).await?;
        let cases = [
            ("https://good.test/", "a"),
            ("https://bad.test/", "refused"),
            ("http://bad.test/", "404"),
            ("https://absent.test/", "refused"),
            ("http://absent.test/", "404"),
        ];
        check_urls(&lab, &cases).await?;
        nothing_rejected(&site.envoy).await
    });
}

#[test]
fn a_secret_of_another_namespace_needs_a_delegation() {
    on_both_layouts(async |lab| {
        let certificate = Certificate::self_signed(&["lent.test", "kept.test"])?;
        let grants = "
            delegations:
              - {secretName: lent, targetNamespaces: [default]}
              - {secretName: kept, targetNamespaces: [elsewhere]}";
        let manifests = [
            tls_secret("vault/lent", &certificate),
            tls_secret("vault/kept", &certificate),
            object("projectcontour.io/v1", "TLSCertificateDelegation", "vault/grants", grants),
            secure_root("lent", "lent.test", "vault/lent", "a"),
            secure_root("kept", "kept.test", "vault/kept", "a"),
        ];
        let _site = Site::start(&lab, &manifests.concat(), &[]).await?;
        check_urls(&lab, &[("https://lent.test/", "a"), ("https://kept.test/", "refused")]).await
    });
}
