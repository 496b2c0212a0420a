//! Tells other people's kinds and groups from misspellings of ours, and checks objects' names.

use isoline_api::group_version;
use isoline_api::record::FieldFault;
use isoline_base::{Kind, ObjectRef};
use strum::VariantArray;

/// No kind that Kubernetes defines is this close to one that Isoline reads.
const MAX_TYPOS: usize = 2;

fn resembles(written: &str, meant: &str) -> bool {
    written.len().abs_diff(meant.len()) <= MAX_TYPOS
        && strsim::osa_distance(&written.to_lowercase(), &meant.to_lowercase()) <= MAX_TYPOS
}

/// Whether `kind`, which Isoline does not read, is a mistake rather than some other kind.
pub fn is_misspelt(kind: &str) -> bool {
    let ours = Kind::VARIANTS.iter().map(<&str>::from);
    !kind.bytes().all(|byte| byte.is_ascii_alphanumeric())
        || ours.chain(["List"]).any(|meant| resembles(kind, meant))
}

/// Whether it is one of Gateway API's experiments, whose author expects it to have an effect.
///
/// BackendLBPolicy would otherwise pass for a misspelt BackendTLSPolicy.
pub fn is_unserved(version: &str, kind: &str) -> bool {
    const EXPERIMENTS: [&str; 4] =
        ["BackendLBPolicy", "XBackend", "XBackendTrafficPolicy", "XListenerSet"];
    version.starts_with("gateway.networking.") && EXPERIMENTS.contains(&kind)
}

/// Whether `version` is in somebody else's group, as Knative's Service is.
///
/// The group of a custom resource has a dot in it, and no built-in group without one has a kind
/// that is named like ours. So any other version is a mistake, or one that has been retired.
pub fn is_foreign(version: &str, kind: Option<Kind>) -> bool {
    let group_of = |version| str::split_once(version, '/').map(|(group, _)| group);
    let Some(group) = group_of(version) else { return false };
    let is_ours = Kind::VARIANTS.iter().any(|it| group_of(group_version(*it)) == Some(group));
    let meant = kind.and_then(|kind| group_of(group_version(kind)));
    !is_ours
        && group.contains('.')
        && is_dns_name(group)
        && !meant.is_some_and(|meant| resembles(group, meant))
}

/// Names go into those of Envoy's resources, where a stray `/` could make two alike.
pub fn fault(ObjectRef { kind, key }: &ObjectRef) -> Option<FieldFault> {
    if !kind.is_cluster_scoped() && (key.namespace.len() > 63 || !is_label(&key.namespace)) {
        Some(FieldFault::new("metadata.namespace", "must be a DNS label in lower case"))
    } else if !is_dns_name(&key.name) {
        Some(FieldFault::new("metadata.name", "must be a DNS name in lower case"))
    } else {
        None
    }
}

fn is_dns_name(name: &str) -> bool {
    name.len() <= 253 && name.split('.').all(is_label)
}

fn is_label(label: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    !label.is_empty() && label.bytes().all(allowed) && label.trim_matches('-') == label
}
