//! What each value of the chart does, and which are refused.

use std::collections::{BTreeSet, HashSet};
use std::fs;

use isoline_lab::{
    Cluster, Context, GatewayCrds, Result, User, Value, ensure, isolated, json, manifest,
};

use super::helm::{self, items, text};

fn switches() -> Result<Vec<Value>> {
    Cluster::objects(include_str!("switches.yaml"))
}

/// Whether `actual` has all of `part`. An item may be anywhere in its list, and null is absence.
fn has(actual: &Value, part: &Value) -> bool {
    match part {
        Value::Object(fields) => {
            actual.is_object() && fields.iter().all(|(key, it)| has(&actual[key], it))
        }
        Value::Array(wanted) => {
            wanted.iter().all(|it| items(actual).iter().any(|item| has(item, it)))
        }
        _ => actual == part,
    }
}

/// Checks a switch's claims about how its objects differ from the defaults' `usual` ones.
fn check(switch: &Value, objects: &[Value], usual: &[Value]) -> Result<()> {
    let holds = |objects: &[Value], part| objects.iter().any(|object| has(object, part));
    for (claims, wanted) in [("adds", true), ("removes", false)] {
        for part in items(&switch[claims]) {
            ensure!(holds(objects, part) == wanted, "it is not true that it {claims} {part}");
            ensure!(holds(usual, part) != wanted, "it is the default that it {claims} {part}");
        }
    }
    for part in items(&switch["never"]) {
        ensure!(!holds(objects, part), "it renders {part}");
    }
    Ok(())
}

#[test]
fn each_switch_renders_what_it_should_and_the_api_server_accepts_it() {
    isolated(async |lab| {
        let cluster = lab.cluster().await?;
        helm::prepare(&cluster).await?;
        let classes = |plural: &str| plural == "gatewayclasses";
        cluster.install_gateway_crds_where(GatewayCrds::Standard, classes).await?;
        cluster.apply(&manifest::namespace("shop")).await?;
        let (mut api, mut accepted) = (cluster.api(User::Admin), HashSet::new());
        let usual = helm::render(&json!({}))?;
        for switch in switches()? {
            let name = text(&switch["name"]);
            let objects = helm::render(&switch["values"]).context(name.to_owned())?;
            check(&switch, &objects, &usual).context(name.to_owned())?;
            let mut warnings = Vec::new();
            for object in usual.iter().chain(&objects).filter(|it| accepted.insert(it.to_string()))
            {
                warnings.extend(api.dry_run(object).await.context(name.to_owned())?);
            }
            let as_expected = match switch["warning"].as_str() {
                Some(part) => !warnings.is_empty() && warnings.iter().all(|it| it.contains(part)),
                None => warnings.is_empty(),
            };
            ensure!(as_expected, "{name}: the API server's warnings are {warnings:?}");
        }
        Ok(())
    });
}

/// The JSON pointers to the values that `set` leaves alone.
fn untouched(defaults: &Value, set: &Value, path: &str) -> BTreeSet<String> {
    match defaults.as_object().filter(|fields| !fields.is_empty()) {
        Some(fields) => {
            let within = |(key, it): (&String, _)| untouched(it, set, &format!("{path}/{key}"));
            fields.iter().flat_map(within).collect()
        }
        None if set.pointer(path).is_none_or(|it| it == defaults) => [path.into()].into(),
        None => BTreeSet::new(),
    }
}

#[test]
fn every_value_is_changed_by_some_switch() -> Result<()> {
    /// These go into the objects whole, so one field stands for all.
    const VERBATIM: [&str; 5] = [
        "SecurityContext/",
        "/securityContext/",
        "Resources/",
        "/resources/",
        "/dashboard/labels/",
    ];
    let defaults = Cluster::objects(&fs::read_to_string(helm::chart().join("values.yaml"))?)?;
    let each = switches()?.into_iter().map(|switch| untouched(&defaults[0], &switch["values"], ""));
    let mut left = each.reduce(|all, next| &all & &next).context("there are no switches")?;
    left.retain(|path| !VERBATIM.iter().any(|part| path.contains(part)));
    ensure!(left.is_empty(), "switches.yaml never changes {left:?}");
    Ok(())
}

#[test]
fn bad_values_are_refused_by_name() -> Result<()> {
    let gateway = json!({"namespace": "shop", "name": "web"});
    let cases = [
        (json!({"replicas": 3}), "replicas"),
        (json!({"envoy": {"overload": {"failReadyness": true}}}), "failReadyness"),
        (json!({"envoy": {"kind": "StatefulSet"}}), "kind"),
        (json!({"envoy": {"overload": {"maxHeap": "2GB"}}}), "maxHeap"),
        (json!({"envoy": {"resources": {"limits": {"mem": "1Gi"}}}}), "mem"),
        (json!({"envoy": {"service": {"ports": {"http": 65536}}}}), "http"),
        (json!({"controlPlane": {"replicas": 0}}), "replicas"),
        (json!({"controlPlane": {"podLabels": {"team": 1}}}), "podLabels"),
        (json!({"image": {"digest": "latest"}}), "digest"),
        (json!({"watchNamespaces": "shop"}), "watchNamespaces"),
        (json!({"certificates": {"lifetimeDays": 1}}), "lifetimeDays"),
        (json!({"gatewayApi": {"enabled": true, "gatewayRef": {"name": "web"}}}), "namespace"),
    ];
    let contradictions = [
        (json!({"gatewayApi": {"gatewayRef": gateway}}), "needs gatewayApi.enabled"),
        (json!({"config": {"gateway": {"gatewayRef": gateway}}}), "in place of config.gateway"),
        (json!({"certificates": {"source": "secrets"}}), "must name a Secret"),
        (json!({"envoy": {"resources": {"limits": null}}}), "needs envoy.resources.limits.memory"),
        (json!({"envoy": {"drain": {"timeoutSeconds": 5}}}), "must be less than"),
        (json!({"envoy": {"kind": "DaemonSet", "autoscaling": {"enabled": true}}}), "Deployment"),
    ];
    for (by, cases) in [("schema", &cases[..]), ("execution error", &contradictions)] {
        for (values, part) in cases {
            let refusal = helm::render(values).err().with_context(|| format!("{values} passes"))?;
            let said = refusal.to_string();
            ensure!(said.contains(by) && said.contains(part), "{values}: {said}");
        }
    }
    Ok(())
}
