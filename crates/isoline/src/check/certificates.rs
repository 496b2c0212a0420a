//! Certificates that Envoy serves, but that clients refuse or soon will.

use std::collections::BTreeMap;

use isoline_api::Record;
use isoline_base::{Key, Kind, ObjectRef};
use isoline_model::{Contribution, Diagnostic, Reason, Topic};
use isoline_vet::{CertificateFacts, certificate_facts};
use jiff::Timestamp;

use super::finding::{Clue, Finding, Severity, Spot};
use super::inventory::Inventory;
use super::lack::{Lack, Need};
use super::spelling::few;
use super::{probe, usage};
use crate::terminal::counted;
use crate::world::World;

const DAY: i64 = 24 * 60 * 60;

/// What a Secret's leaf says, and the first object that uses it.
type Known<'a> = BTreeMap<&'a Key, (Option<CertificateFacts>, Option<&'a ObjectRef>)>;

pub fn findings(world: &World, inventory: &Inventory, warning_days: u16) -> Vec<Finding> {
    let mut known = Known::new();
    for contribution in &world.contributions {
        let is_real = |key| matches!(inventory.record(Kind::Secret, key), Some(Record::Secret(_)));
        for certificate in usage::certificates(contribution).filter(|it| is_real(&it.secret)) {
            let origin = &contribution.origin;
            let (_, user) = (known.entry(&certificate.secret))
                .or_insert_with(|| (certificate_facts(&certificate.chain), Some(origin)));
            *user = (*user).min(Some(origin));
        }
    }
    // Those in files may be used from elsewhere.
    for (object, entry) in inventory.admitted() {
        if let Record::Secret(secret) = &entry.record
            && let Some(chain) = &secret.certificate
        {
            known.entry(&object.key).or_insert_with(|| (certificate_facts(chain), None));
        }
    }
    let now = Timestamp::now();
    let expiries = known.iter().filter_map(|(key, (facts, user))| {
        expiry(inventory, key, facts.as_ref()?, *user, now, warning_days)
    });
    expiries.chain(world.contributions.iter().filter_map(|it| wrong_name(it, &known))).collect()
}

fn expiry(
    inventory: &Inventory,
    key: &Key,
    facts: &CertificateFacts,
    user: Option<&ObjectRef>,
    now: Timestamp,
    warning_days: u16,
) -> Option<Finding> {
    let left = facts.expires.parse::<Timestamp>().ok()?.as_second() - now.as_second();
    let date = facts.expires.split('T').next()?;
    let (severity, code, message) = if left < 0 {
        let severity = if user.is_some() { Severity::Error } else { Severity::Warning };
        (severity, "CertificateExpired", format!("its certificate expired on {date}"))
    } else if left < i64::from(warning_days) * DAY {
        let days = counted(usize::try_from((left + DAY - 1) / DAY).ok()?, "day");
        let message = format!("its certificate expires on {date}, within {days}");
        (Severity::Warning, "CertificateExpiring", message)
    } else {
        return None;
    };
    let secret = ObjectRef::new(Kind::Secret, key.clone());
    let is_written = inventory.get(&secret).is_some_and(|entry| entry.origin.is_some());
    let entry = Diagnostic::new(Topic::TLSError, Reason::SecretNotValid, "tls.crt");
    let clue = if is_written { Clue::Message(entry) } else { Clue::Path("data.tls.crt".into()) };
    let finding = Finding::new(severity, code, Spot::Within(secret.clone(), clue), message)
        .help("renew it; Envoy goes on serving it, and clients refuse it once it has expired");
    Some(match user {
        Some(user) => finding.related("used by", reference(user, secret)),
        None => finding,
    })
}

fn reference(user: &ObjectRef, target: ObjectRef) -> Spot {
    Spot::Within(user.clone(), Clue::Reference(String::new(), Lack { target, need: Need::Object }))
}

/// A Gateway's wildcard listener may rightly have certificates for only some of its names.
fn wrong_name(contribution: &Contribution, known: &Known<'_>) -> Option<Finding> {
    let Contribution { origin, host, tls, .. } = contribution;
    let secret = &tls.as_ref()?.certificate.secret;
    let names = &known.get(secret)?.0.as_ref()?.names;
    let covers = |name: &String| isoline_explain::covers(&name.to_ascii_lowercase(), host);
    if names.is_empty() || names.iter().any(covers) || probe::is_made_up(host) {
        return None;
    }
    let spot = reference(origin, ObjectRef::new(Kind::Secret, secret.clone()));
    let message = format_args!("the certificate in Secret {secret} is not for {host}");
    let finding = Finding::new(Severity::Warning, "CertificateNameMismatch", spot, message);
    Some(match few(names.iter().map(String::as_str)) {
        Some(names) => {
            finding.help(format_args!("have it issued for this host too; it is for {names}"))
        }
        None => finding.help("have it issued for this host too"),
    })
}
