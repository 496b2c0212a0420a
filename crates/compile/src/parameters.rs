//! The parameters of a Gateway's fleet: those of its class, overlaid with its own.

use std::net::IpAddr;

use isoline_api::parameters::{self, Amounts, Quantity, Spec};
use isoline_base::Str;
use isoline_model::{Exposure, FleetParameters, FleetService, Toleration};

/// Below this, Envoy's overload manager is left no useful heap.
const SMALLEST_MEMORY_LIMIT: u64 = 160 << 20;
const LOG_LEVELS: [&str; 7] = ["trace", "debug", "info", "warn", "error", "critical", "off"];
const FAMILY_POLICIES: [&str; 3] = ["SingleStack", "PreferDualStack", "RequireDualStack"];

/// A field that cannot be used.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("spec.{field} {rule}")]
pub struct ParameterError {
    field: &'static str,
    rule: String,
}

fn require(holds: bool, field: &'static str, rule: &str) -> Result<(), ParameterError> {
    if holds { Ok(()) } else { Err(ParameterError { field, rule: rule.into() }) }
}

/// Overlays the defaults with `class`, and that with `gateway`, field by field.
pub fn resolve(
    class: Option<&Spec>,
    gateway: Option<&Spec>,
) -> Result<FleetParameters, ParameterError> {
    if let Some(own) = gateway {
        let rule = "may be set only in the parameters of a GatewayClass";
        require(own.node_selector.is_empty(), "nodeSelector", rule)?;
        require(own.tolerations.is_empty(), "tolerations", rule)?;
    }
    let layers: Vec<_> = class.into_iter().chain(gateway).collect();
    let mut all = FleetParameters::default();
    for spec in &layers {
        all.replicas = count(spec.replicas, "replicas")?.or(all.replicas);
        let most = count(spec.max_connections, "maxConnections")?;
        all.max_connections = most.unwrap_or(all.max_connections);
        all.log_level = one_of(&spec.log_level, &LOG_LEVELS, "logLevel")?.unwrap_or(all.log_level);
        all.pod_annotations.extend(spec.pod_annotations.clone());
        overlay_service(&mut all.service, &spec.service)?;
    }
    if let Some(class) = class {
        all.node_selector = class.node_selector.clone();
        all.tolerations = class.tolerations.iter().map(toleration).collect::<Result<_, _>>()?;
    }
    size(&mut all, &layers)?;
    Ok(all)
}

fn count(value: Option<i64>, field: &'static str) -> Result<Option<u32>, ParameterError> {
    let fits = value.is_none_or(|value| (0..=i32::MAX.into()).contains(&value));
    require(fits, field, "must be from 0 to 2147483647")?;
    Ok(value.and_then(|value| value.try_into().ok()))
}

fn one_of(text: &Str, all: &[&str], field: &'static str) -> Result<Option<Str>, ParameterError> {
    let known = text.is_empty() || all.contains(&text.as_str());
    require(known, field, &format!("must be one of {}, not {text:?}", all.join(", ")))?;
    Ok(Some(text.clone()).filter(|text| !text.is_empty()))
}

/// A default gives way to what is written, so that a request or a limit alone is never at fault.
fn size(all: &mut FleetParameters, layers: &[&Spec]) -> Result<(), ParameterError> {
    let amount = |limit: bool, part: fn(&Amounts) -> &Option<Quantity>, scale, field| {
        let written = layers.iter().rev().find_map(|Spec { resources, .. }| {
            part(if limit { &resources.limits } else { &resources.requests }).as_ref()
        });
        let rule = |text| format!("must be a quantity such as 2, 500m or 512Mi, not {text:?}");
        let parsed = written.map(|Quantity(text)| {
            quantity(text, scale).ok_or_else(|| ParameterError { field, rule: rule(text.clone()) })
        });
        parsed.transpose()
    };
    let cpu = amount(false, |it| &it.cpu, 1000, "resources.requests.cpu")?;
    let memory = amount(false, |it| &it.memory, 1, "resources.requests.memory")?;
    let memory_limit = amount(true, |it| &it.memory, 1, "resources.limits.memory")?;
    all.cpu_limit = amount(true, |it| &it.cpu, 1000, "resources.limits.cpu")?;
    let cpu_limit = all.cpu_limit.unwrap_or(u64::MAX);
    all.cpu_request = cpu.unwrap_or(all.cpu_request.min(cpu_limit));
    all.memory_request = memory.unwrap_or(all.memory_request);
    all.memory_limit = memory_limit.unwrap_or(all.memory_limit.max(all.memory_request));
    let large_enough = all.memory_limit >= SMALLEST_MEMORY_LIMIT;
    require(large_enough, "resources.limits.memory", "must be at least 160Mi")?;
    require(cpu_limit > 0, "resources.limits.cpu", "must be above zero")?;
    let rule = "must not be above the limit";
    require(all.cpu_request <= cpu_limit, "resources.requests.cpu", rule)?;
    require(all.memory_request <= all.memory_limit, "resources.requests.memory", rule)
}

/// The quantity times `scale`, rounded up.
fn quantity(text: &str, scale: u128) -> Option<u64> {
    let text = text.strip_prefix('+').unwrap_or(text);
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let (number, suffix) = text.split_at(end);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = [whole, fraction].concat().parse().ok()?;
    let place = |units: [&str; 6]| (1..).zip(units).find(|it| it.1 == suffix).map(|it| it.0);
    let binary: Option<u32> = place(["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]);
    let exponent: i64 = match (suffix, place(["k", "M", "G", "T", "P", "E"])) {
        _ if suffix.is_empty() || binary.is_some() => 0,
        ("m", _) => -3,
        (_, Some(power)) => 3 * i64::from(power),
        _ => suffix.strip_prefix(['e', 'E'])?.parse::<i8>().ok()?.into(),
    };
    let exponent = exponent - i64::try_from(fraction.len()).ok()?;
    let tens = 10_u128.checked_pow(exponent.unsigned_abs().try_into().ok()?)?;
    let value = digits.checked_mul(scale << (10 * binary.unwrap_or(0)))?;
    let value = if exponent < 0 { value.div_ceil(tens) } else { value.checked_mul(tens)? };
    i64::try_from(value).ok().map(i64::unsigned_abs)
}

fn overlay_service(
    all: &mut FleetService,
    spec: &parameters::Service,
) -> Result<(), ParameterError> {
    let kind = one_of(&spec.kind, &["LoadBalancer", "NodePort", "ClusterIP"], "service.type")?;
    all.exposure = kind.and_then(|kind| kind.parse().ok()).unwrap_or(all.exposure);
    let field = "service.externalTrafficPolicy";
    if let Some(policy) = one_of(&spec.external_traffic_policy, &["Local", "Cluster"], field)? {
        require(all.exposure != Exposure::ClusterIp, field, "does not apply to ClusterIP")?;
        all.crosses_nodes = policy == "Cluster";
    }
    let (balanced, rule) = (all.exposure == Exposure::LoadBalancer, "needs the type LoadBalancer");
    if !spec.load_balancer_class.is_empty() {
        require(balanced, "service.loadBalancerClass", rule)?;
        all.load_balancer_class = Some(spec.load_balancer_class.clone());
    }
    if !spec.load_balancer_source_ranges.is_empty() {
        let field = "service.loadBalancerSourceRanges";
        require(balanced, field, rule)?;
        for range in &spec.load_balancer_source_ranges {
            let rule = format!("has {range:?}, which is not a network such as 10.0.0.0/8");
            require(is_network(range), field, &rule)?;
        }
        all.source_ranges = spec.load_balancer_source_ranges.clone();
    }
    let families = one_of(&spec.ip_family_policy, &FAMILY_POLICIES, "service.ipFamilyPolicy")?;
    all.ip_family_policy = families.or(all.ip_family_policy.take());
    all.annotations.extend(spec.annotations.clone());
    Ok(())
}

fn is_network(text: &str) -> bool {
    let (address, bits) = text.split_once('/').unwrap_or_default();
    match (address.parse::<IpAddr>(), bits.parse::<u8>()) {
        (Ok(address), Ok(bits)) => bits <= if address.is_ipv4() { 32 } else { 128 },
        _ => false,
    }
}

fn toleration(spec: &parameters::Toleration) -> Result<Toleration, ParameterError> {
    one_of(&spec.operator, &["Equal", "Exists"], "tolerations.operator")?;
    one_of(&spec.effect, &["NoSchedule", "PreferNoSchedule", "NoExecute"], "tolerations.effect")?;
    let any = spec.operator == "Exists";
    require(!any || spec.value.is_empty(), "tolerations.value", "does not go with Exists")?;
    require(any || !spec.key.is_empty(), "tolerations.key", "is required, except with Exists")?;
    Ok(Toleration {
        key: spec.key.clone(),
        value: (!any).then(|| spec.value.clone()),
        effect: spec.effect.clone(),
        seconds: spec.toleration_seconds,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_resources(requests: [&str; 2], limits: [&str; 2]) -> Spec {
        let amounts = |texts: [&str; 2]| {
            let [cpu, memory] = texts.map(|it| (!it.is_empty()).then(|| Quantity(it.into())));
            Amounts { cpu, memory }
        };
        let resources =
            parameters::Resources { requests: amounts(requests), limits: amounts(limits) };
        Spec { resources, ..Spec::default() }
    }

    #[test]
    fn quantities_are_read_as_kubernetes_does() {
        let cores = [("2", 2000), ("0.5", 500), ("250m", 250), ("1e-4", 1), ("+1.", 1000)];
        assert_eq!(cores.map(|it| quantity(it.0, 1000)), cores.map(|it| Some(it.1)));
        let bytes = [("1.5Gi", 3 << 29), ("2G", 2_000_000_000), ("1E3", 1000), ("0", 0)];
        assert_eq!(bytes.map(|it| quantity(it.0, 1)), bytes.map(|it| Some(it.1)));
        for text in ["", "-1", "1GB", "1.2.3", "Mi", "8Ei", "1e99", "1 Gi"] {
            assert_eq!(quantity(text, 1), None, "{text}");
        }
    }

    #[test]
    fn a_gateway_overlays_its_class_field_by_field_and_defaults_give_way() {
        let mut class = Spec { replicas: Some(3), ..with_resources(["", "2Gi"], ["4", ""]) };
        class.service.load_balancer_class = "cloud".into();
        class.node_selector.insert("pool".into(), "edge".into());
        let mut own = with_resources(["", ""], ["50m", ""]);
        own.service.kind = "ClusterIP".into();
        let all = resolve(Some(&class), Some(&own)).unwrap();
        assert_eq!((all.replicas, all.service.exposure), (Some(3), Exposure::ClusterIp));
        assert_eq!((all.cpu_request, all.cpu_limit), (50, Some(50)));
        assert_eq!((all.memory_request, all.memory_limit), (2 << 30, 2 << 30));
        assert_eq!(all.node_selector, class.node_selector);
    }

    #[test]
    fn a_fault_names_its_field_and_only_a_class_chooses_nodes() {
        let service = |service| Spec { service, ..Spec::default() };
        let ranges = ["10.0.0.0/33".into()].into();
        for (spec, field) in [
            (Spec { replicas: Some(-1), ..Spec::default() }, "replicas"),
            (Spec { log_level: "loud".into(), ..Spec::default() }, "logLevel"),
            (Spec { tolerations: [Default::default()].into(), ..Spec::default() }, "tolerations"),
            (
                Spec { node_selector: [("a".into(), "b".into())].into(), ..Spec::default() },
                "nodeSelector",
            ),
            (with_resources(["", ""], ["", "100Mi"]), "resources.limits.memory"),
            (with_resources(["2", ""], ["1", ""]), "resources.requests.cpu"),
            (with_resources(["", "lots"], ["", ""]), "resources.requests.memory"),
            (
                service(parameters::Service {
                    load_balancer_source_ranges: ranges,
                    ..Default::default()
                }),
                "service.loadBalancerSourceRanges",
            ),
        ] {
            assert_eq!(resolve(None, Some(&spec)).unwrap_err().field, field);
        }
    }
}
