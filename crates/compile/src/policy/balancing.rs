//! How a pod is chosen, and how a Service is.

use std::time::Duration;

use isoline_api::httpproxy as wire;
use isoline_model::{Balancing, Diagnostic, HashPolicy, HashSource, Reason, SlowStart, Topic};

use super::host::lower_case;
use super::{ignored, timeout};

const SESSION_COOKIE: &str = "X-Contour-Session-Affinity";

/// The strategy for HTTP requests, and what it hashes.
pub fn for_requests(
    written: Option<&wire::LoadBalancerPolicy>,
    warnings: &mut Vec<Diagnostic>,
) -> (Balancing, Box<[HashPolicy]>) {
    let Some(written) = written else { return Default::default() };
    match strategy(written, warnings) {
        Balancing::Cookie => {
            let source = HashSource::Cookie(SESSION_COOKIE.into());
            (Balancing::Cookie, [HashPolicy { source, terminal: false }].into())
        }
        Balancing::RequestHash => match hashes(&written.request_hash_policies, warnings) {
            none if none.is_empty() => {
                let why = "no usable requestHashPolicies say what to hash, so RoundRobin is used";
                warnings.push(ignored("the strategy RequestHash", why));
                Default::default()
            }
            some => (Balancing::RequestHash, some),
        },
        unhashed => (unhashed, Box::default()),
    }
}

/// The strategy where there is no request to hash. A warning of that has `topic`.
pub fn without_hash(
    written: Option<&wire::LoadBalancerPolicy>,
    topic: Topic,
    warnings: &mut Vec<Diagnostic>,
) -> Balancing {
    let Some(written) = written else { return Balancing::default() };
    match strategy(written, warnings) {
        Balancing::Cookie | Balancing::RequestHash => {
            let what = format_args!("the strategy {}", written.strategy);
            let warning = ignored(what, "only a route can hash, so RoundRobin is used");
            warnings.push(Diagnostic { topic, ..warning });
            Balancing::default()
        }
        unhashed => unhashed,
    }
}

fn strategy(written: &wire::LoadBalancerPolicy, warnings: &mut Vec<Diagnostic>) -> Balancing {
    if written.strategy != "RequestHash" && !written.request_hash_policies.is_empty() {
        warnings.push(ignored("requestHashPolicies", "the strategy is not RequestHash"));
    }
    match written.strategy.as_str() {
        "" | "RoundRobin" => Balancing::RoundRobin,
        "WeightedLeastRequest" => Balancing::LeastRequest,
        "Random" => Balancing::Random,
        "Cookie" => Balancing::Cookie,
        "RequestHash" => Balancing::RequestHash,
        unknown => {
            let why = "use RoundRobin, WeightedLeastRequest, Random, Cookie or RequestHash";
            warnings.push(ignored(format_args!("the strategy {unknown:?}"), why));
            Balancing::RoundRobin
        }
    }
}

fn hashes(
    written: &[wire::RequestHashPolicy],
    warnings: &mut Vec<Diagnostic>,
) -> Box<[HashPolicy]> {
    let mut seen = hashbrown::HashSet::new();
    let mut hashes = Vec::new();
    for (index, policy) in written.iter().enumerate() {
        let name = (
            policy.header_hash_options.as_ref().map(|header| lower_case(&header.header_name)),
            policy.query_parameter_hash_options.as_ref().map(|query| query.parameter_name.clone()),
        );
        let source = match (&name, policy.hash_source_ip) {
            ((Some(header), None), false) => (isoline_vet::match_header_name(header))
                .map(|()| HashSource::Header(header.clone()))
                .map_err(|error| error.to_string()),
            ((None, Some(parameter)), false) => (isoline_vet::query_name(parameter))
                .map(|()| HashSource::Query(parameter.clone()))
                .map_err(|error| error.to_string()),
            ((None, None), true) => Ok(HashSource::SourceIp),
            _ => Err("give exactly one of headerHashOptions, queryParameterHashOptions and \
                      hashSourceIP"
                .into()),
        };
        let what = format_args!("requestHashPolicies[{index}]");
        match source {
            Ok(source) if seen.insert(name) => {
                hashes.push(HashPolicy { source, terminal: policy.terminal });
            }
            Ok(_) => warnings.push(ignored(what, "an earlier one hashes the same")),
            Err(why) => warnings.push(ignored(what, why)),
        }
    }
    hashes.into()
}

pub fn slow_start(
    written: Option<&wire::SlowStartPolicy>,
    balancing: Balancing,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Option<SlowStart>, Diagnostic> {
    let Some(written) = written else { return Ok(None) };
    let fault = |why: &str| {
        let message = format_args!("slowStartPolicy: {why}");
        Diagnostic::new(Topic::ServiceError, Reason::SlowStartInvalid, message)
    };
    if !matches!(balancing, Balancing::RoundRobin | Balancing::LeastRequest) {
        return Err(fault("it needs the strategy RoundRobin or WeightedLeastRequest"));
    }
    let window =
        timeout::span(&written.window).map_err(|error| fault(&format!("window: {error}")))?;
    let aggression = match written.aggression.parse::<f64>() {
        _ if written.aggression.is_empty() => 1.0,
        Ok(0.0) => {
            warnings.push(ignored("slowStartPolicy.aggression", "it must be above 0"));
            1.0
        }
        Ok(aggression) if aggression.is_finite() && aggression > 0.0 => aggression,
        _ => return Err(fault("aggression must be a decimal number above 0, such as 1.0")),
    };
    let min_weight_percent = (u8::try_from(written.min_weight_percent).ok())
        .filter(|&percent| percent <= 100)
        .ok_or_else(|| fault("minWeightPercent must be from 0 to 100"))?;
    if window == Duration::ZERO {
        warnings.push(ignored("slowStartPolicy", "its window is 0"));
        return Ok(None);
    }
    Ok(Some(SlowStart { window, aggression_bits: aggression.to_bits(), min_weight_percent }))
}

pub fn weight(written: i64) -> Result<u32, Diagnostic> {
    u32::try_from(written).map_err(|_| weight_fault("its weight must be from 0 to 4294967295"))
}

/// Checks that the weights can be summed, and makes them equal if none is given.
pub fn share<T>(all: &mut [T], weight: fn(&mut T) -> &mut u32) -> Result<(), Diagnostic> {
    match all.iter_mut().try_fold(0_u32, |sum, each| sum.checked_add(*weight(each))) {
        Some(0) => all.iter_mut().for_each(|each| *weight(each) = 1),
        Some(_) => {}
        None => {
            return Err(weight_fault("the weights of its services sum to more than 4294967295"));
        }
    }
    Ok(())
}

fn weight_fault(message: &str) -> Diagnostic {
    Diagnostic::new(Topic::ServiceError, Reason::WeightNotValid, message)
}
