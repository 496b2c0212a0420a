//! The debug page in a browser.

use std::collections::BTreeSet;

use isoline_lab::manifest::proxy;
use isoline_lab::{Certificate, isolated, manifest};

use super::{PAGE, shows, strict_envoy};
use crate::support::{ISOLINE, root, secure_root, services};

const HOSTS: &str = "#hosts tbody td:first-child";

#[test]
fn every_host_is_listed_once_with_the_faulty_first_and_can_be_searched_and_explained() {
    isolated(async |lab| {
        let mut all = services("default");
        all.extend((0..600).map(|it| root(&format!("site-{it}"), &format!("h{it:03}.test"), "a")));
        all += &manifest::tls_secret("safe", &Certificate::self_signed(&["safe.test"])?);
        all += &secure_root("safe", "safe.test", "safe", "b");
        all += &(root("twin-1", "twin.test", "a") + &root("twin-2", "twin.test", "a"));
        all += &proxy("orphan", "routes: [{services: [{name: a, port: 80}]}]");
        let _isoline = lab
            .isoline(ISOLINE)
            .arg("--insecure")
            .from(lab.write("all.yaml", all)?)
            .start()
            .await?;
        let mut browser = lab.browser().await?;

        browser.open(PAGE).await?;
        assert_eq!(browser.texts("#tally").await?, ["603 hosts, 2 with faults"]);
        let mut hosts = browser.texts(HOSTS).await?;
        assert_eq!(hosts[..3], ["no host", "twin.test", "h000.test"]);
        shows(
            &mut browser,
            "#hosts tr",
            "twin.test not served 0 DuplicateVhost in HTTPProxy default/twin-1",
        )
        .await?;
        while !browser.texts("#next").await?.is_empty() {
            browser.follow("#next").await?;
            hosts.extend(browser.texts(HOSTS).await?);
        }
        assert_eq!((hosts.len(), BTreeSet::from_iter(&hosts).len()), (603, 603));

        for (text, found) in [
            ("H599", &["h599.test"][..]),
            ("default/site-598", &["h598.test"]),
            ("twin-2", &["twin.test"]),
            ("absent", &[]),
            (" safe ", &["safe.test"]),
        ] {
            browser.fill("[name=q]", text).await?;
            browser.follow("#hosts button").await?;
            assert_eq!(browser.texts(HOSTS).await?, found, "{text}");
        }
        shows(&mut browser, "#hosts tr", "ingress_http, ingress_https 1 HTTPProxy default/safe")
            .await?;

        shows(&mut browser, "#summary", "No faults on the hosts that match.").await?;

        browser.follow("#hosts tbody a").await?;
        shows(&mut browser, "#answer", "GET http://safe.test/ 301").await?;
        browser.fill("[name=url]", "https://safe.test/cart").await?;
        browser.fill("[name=method]", "POST").await?;
        browser.follow("#explain button").await?;
        shows(
            &mut browser,
            "#answer",
            "POST https://safe.test/cart Forwarded to 1 pod of Service default/b",
        )
        .await?;
        assert_eq!(browser.complaints(), [""; 0]);
        Ok(())
    });
}

#[test]
fn names_and_messages_stay_text_and_only_the_debug_port_has_the_page() {
    isolated(async |lab| {
        let markup = "\"></textarea></pre><b id=intruder>";
        let odd = proxy(
            "odd",
            &format!(
                "virtualhost: {{fqdn: odd.test}}\nroutes: [{{conditions: [{{prefix: '{markup}'}}], services: [{{name: a, port: 80}}]}}]"
            ),
        );
        let file = lab.write("odd.yaml", services("default") + &odd)?;
        let isoline = lab.isoline(ISOLINE).arg("--insecure").from(file).start().await?;
        let _envoy = strict_envoy(&lab, markup, &[]).await?;
        let mut browser = lab.browser().await?;

        browser.open(PAGE).await?;
        shows(&mut browser, "#envoys td", markup).await?;
        shows(&mut browser, "#hosts td", "<b id=intruder>").await?;
        assert_eq!(browser.texts("#intruder, script").await?, [""; 0]);
        for (field, form) in [("q", "hosts"), ("url", "explain"), ("header", "explain")] {
            let selector = format!("document.querySelector('[name={field}]').value");
            browser.fill(&format!("[name={field}]"), markup).await?;
            browser.follow(&format!("#{form} button")).await?;
            assert_eq!(browser.evaluate(&selector).await?, markup);
            assert_eq!(browser.texts("#intruder").await?, [""; 0]);
        }
        assert_eq!(browser.evaluate("performance.getEntriesByType('resource').length").await?, 0);

        let page = lab.get(PAGE).via(([127, 0, 0, 1], 6060));
        let policy = page.expect(200).await?.header("content-security-policy").map(str::to_owned);
        assert!(policy.is_some_and(|it| it.starts_with("default-src 'none'")));
        page.method("POST").expect(405).await?;
        for path in ["/", "/debug/status", "/debug/watch?object=a/b"] {
            isoline.get(path).expect(404).await?;
        }
        Ok(())
    });
}
