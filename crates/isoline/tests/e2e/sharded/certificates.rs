use std::fs;

use isoline_lab::manifest::tls_secret;
use isoline_lab::{Certificate, Envoy, Lab, Result, ensure, isolated};

use super::{secure, sharded, strict};
use crate::support::{ISOLINE, check, check_urls, follows, nothing_rejected, root, secure_root};

/// Waits until Envoy has exactly these secrets, and waits for no other.
async fn holds(envoy: &Envoy, names: &[&str]) -> Result<()> {
    let check = async || {
        let dump = envoy.admin("/config_dump").expect(200).await?.json()?;
        let of_kind = |key| {
            let configs = dump["configs"].as_array().into_iter().flatten();
            let secrets = configs.filter_map(move |config| config.get(key)?.as_array()).flatten();
            let mut names: Vec<_> = secrets.filter_map(|it| it["name"].as_str()).collect();
            names.sort_unstable();
            names
        };
        let (active, warming) =
            (of_kind("dynamic_active_secrets"), of_kind("dynamic_warming_secrets"));
        ensure!(active == names && warming.is_empty(), "it has {active:?} and awaits {warming:?}");
        Ok(())
    };
    envoy.until("holds the secrets", check).await
}

async fn only_hosts_get_a_certificate(lab: &Lab, envoy: &Envoy) -> Result<()> {
    assert!(lab.answers_hello("shared.test").await? && lab.answers_hello("own.test").await?);
    let strangers = ["default/own", "default/shared", "SHARED.test", "plain.test", "nobody.test"];
    for name in strangers {
        assert!(!lab.answers_hello(name).await?, "{name} got a certificate");
    }
    holds(envoy, &["default/own", "shared.test"]).await?;
    check([
        (lab.get("https://shared.test/"), "a"),
        (lab.get("https://own.test/"), "b"),
        (lab.get("https://own.test/").sni("shared.test"), "421"),
        (lab.get("https://shared.test/").sni("own.test"), "421"),
    ])
    .await?;
    nothing_rejected(envoy).await
}

#[test]
fn no_other_server_name_reaches_a_secret_or_stays_in_envoy_on_either_protocol() {
    isolated(async |lab| {
        let manifests = [secure("shared", "a")?, strict("own", "b")?, root("p", "plain.test", "c")];
        let site = sharded(&lab, &manifests.concat()).await?;
        only_hosts_get_a_certificate(&lab, &site.envoy).await?;
        site.envoy.terminate().await?;
        let envoy = lab.envoy(&lab.bootstrap(ISOLINE, &["--xds-protocol=sotw"]).await?).await?;
        only_hosts_get_a_certificate(&lab, &envoy).await
    });
}

#[test]
fn first_handshakes_work_while_the_control_plane_is_down() {
    isolated(async |lab| {
        let site = sharded(&lab, &secure("early", "a")?).await?;
        lab.write("site/late.yaml", secure("late", "a")?)?;
        holds(&site.envoy, &["early.test", "late.test"]).await?;
        follows(&lab, &[("http://late.test/", "301")]).await?;
        site.isoline.kill().await?;
        follows(&lab, &[("https://early.test/", "a"), ("https://late.test/", "a")]).await
    });
}

#[test]
fn a_host_that_leaves_the_shared_chain_takes_its_certificate_along() {
    isolated(async |lab| {
        let site = sharded(&lab, &secure("stays", "a")?).await?;
        let path = lab.write("site/moves.yaml", secure("moves", "b")?)?;
        follows(&lab, &[("https://moves.test/", "b")]).await?;
        lab.write("site/moves.yaml", strict("moves", "c")?)?;
        follows(&lab, &[("https://moves.test/", "c")]).await?;
        holds(&site.envoy, &["default/moves", "stays.test"]).await?;
        lab.write("site/moves.yaml", secure("moves", "b")?)?;
        follows(&lab, &[("https://moves.test/", "b")]).await?;
        fs::remove_file(path)?;
        follows(&lab, &[("https://moves.test/", "refused"), ("https://stays.test/", "a")]).await?;
        nothing_rejected(&site.envoy).await
    });
}

#[test]
fn a_wildcard_comes_and_goes_without_taking_the_hosts_under_it() {
    isolated(async |lab| {
        let site = sharded(&lab, &secure("www.shop", "a")?).await?;
        let secret = tls_secret("any", &Certificate::self_signed(&["*.shop.test"])?);
        let path =
            lab.write("site/any.yaml", secret + &secure_root("any", "*.shop.test", "any", "b"))?;
        follows(&lab, &[("https://api.shop.test/", "b")]).await?;
        check_urls(&lab, &[("https://www.shop.test/", "a")]).await?;
        lab.write("site/api.yaml", secure("api.shop", "c")?)?;
        follows(&lab, &[("https://api.shop.test/", "c"), ("https://eu.shop.test/", "b")]).await?;
        fs::remove_file(path)?;
        follows(&lab, &[("https://eu.shop.test/", "refused"), ("https://api.shop.test/", "c")])
            .await?;
        nothing_rejected(&site.envoy).await
    });
}
