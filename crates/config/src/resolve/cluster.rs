//! How the cluster is reached, and what is written to it.

use std::env;

use isoline_base::{Key, duration};
use isoline_kube::{Access, Election, GatewayOptions, Options};

use crate::Error;
use crate::given::Setting;

pub fn access(root: &Setting<'_>) -> Result<Access, Error> {
    if root.at("process.incluster").flag()? {
        return Ok(Access::InCluster);
    }
    let in_home = || env::home_dir().unwrap_or_default().join(".kube/config");
    Ok(Access::Kubeconfig(
        root.at("process.kubeconfig").some_text().map_or_else(in_home, Into::into),
    ))
}

pub fn options(root: Setting<'_>, gateway: Option<GatewayOptions>) -> Result<Options, Error> {
    let process = root.at("process");
    let rate = |text: &str| {
        let rate = text.parse().ok().filter(|rate: &f64| *rate <= 0.0 || *rate >= 0.001);
        rate.ok_or("expected at least 0.001, or a negative number for no limit")
    };
    // Contour takes a burst below 1 as none given.
    let burst = process.at("burst").integer(i32::MIN..=i32::MAX)?;
    let service = root.at("envoy.service");
    Ok(Options {
        access: access(&root)?,
        watch_namespaces: namespaces(process.at("watchNamespaces"))?,
        qps: process.at("qps").parse(rate)?,
        burst: burst.and_then(|burst| burst.try_into().ok()),
        election: election(process.at("election"))?,
        envoy_service: Key::new(
            service.at("namespace").parse(namespace)?.unwrap_or_default(),
            service.at("name").text(),
        ),
        status_addresses: (root.at("ingress.statusAddress").names().into_iter())
            .map(Into::into)
            .collect(),
        gateway,
    })
}

fn election(election: Setting<'_>) -> Result<Option<Election>, Error> {
    let period = |name| election.at(name).parse(duration::parse).map(Option::unwrap_or_default);
    let chosen = Election {
        lease: Key::new(election.at("namespace").text(), election.at("name").text()),
        lease_duration: period("leaseDuration")?,
        renew_deadline: period("renewDeadline")?,
        retry_period: period("retryPeriod")?,
        identity: String::new(),
    };
    Ok((!election.at("disabled").flag()?).then_some(chosen))
}

pub fn namespaces<T: for<'a> From<&'a str>>(list: Setting<'_>) -> Result<Vec<T>, Error> {
    let checked = |name| namespace(name).map_err(|rule| list.fault(format!("{name:?}: {rule}")));
    list.names().into_iter().map(|name| checked(name).map(T::from)).collect()
}

fn namespace(name: &str) -> Result<&str, &'static str> {
    let allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    let valid = name.len() <= 63 && name.bytes().all(allowed);
    valid.then_some(name).ok_or("a namespace is 1 to 63 of a-z, 0-9 and '-'")
}
