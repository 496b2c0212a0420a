//! The compiler's diagnostics as findings.

use std::collections::BTreeSet;

use isoline_base::{Key, Kind, ObjectRef};
use isoline_model::{Cause, Diagnostic, Reason};

use crate::check::finding::{Clue, Finding, Severity, Spot};
use crate::check::inventory::Inventory;
use crate::check::lack::split_path;

pub fn findings(inventory: &Inventory, faults: BTreeSet<(ObjectRef, Diagnostic)>) -> Vec<Finding> {
    faults.into_iter().map(|(object, fault)| finding(inventory, object, fault)).collect()
}

fn finding(inventory: &Inventory, object: ObjectRef, fault: Diagnostic) -> Finding {
    let severity = if fault.is_warning() { Severity::Warning } else { Severity::Error };
    let text = split_path(&fault.message).1;
    let (message, remedy) = match text.strip_prefix("and ").and_then(|it| it.strip_suffix(" more"))
    {
        Some(count) => {
            (&*format!("it has {count} more such faults"), Some("mend these to see them"))
        }
        None => split_remedy(text),
    };
    let spot = Spot::Within(object.clone(), Clue::Message(fault.clone()));
    let mut finding = Finding::new(severity, fault.reason, spot, message);
    finding.help = remedy
        .or_else(|| remedy_for(fault.reason))
        .or_else(|| remedy_by_words(text))
        .map(Into::into);
    if fault.reason == Reason::DuplicateVhost {
        let names = text.rsplit(": ").next().unwrap_or_default().split(", ");
        let keys = names.filter_map(|name| name.split_once('/')).map(|it| Key::new(it.0, it.1));
        let rivals = keys.map(|key| ObjectRef::new(Kind::HttpProxy, key));
        for rival in rivals.filter(|it| *it != object && inventory.get(it).is_some()) {
            finding =
                finding.related("also claimed by", Spot::field(&rival, "spec.virtualhost.fqdn"));
        }
    }
    finding
}

/// By custom, what to do follows a semicolon, or is a last clause that starts with a verb.
fn split_remedy(text: &str) -> (&str, Option<&str>) {
    const VERBS: [&str; 4] = [": use ", ": add ", ": remove ", ": write "];
    let by_verb = || {
        let (what, rest) = text.split_at(VERBS.iter().filter_map(|verb| text.rfind(verb)).max()?);
        Some((what, rest.strip_prefix(": ")?))
    };
    text.rsplit_once("; ").or_else(by_verb).map_or((text, None), |(what, how)| (what, Some(how)))
}

/// For the faults that many reasons share.
fn remedy_by_words(text: &str) -> Option<&'static str> {
    const REMEDIES: [(&[&str], &str); 5] = [
        (&["a number followed by a unit"], "write a duration such as 30s or 1m30s"),
        (
            &["listed twice", "two entries", "two of ", "two exact", "at most one", ", not both"],
            "keep one of them",
        ),
        (&["needs tls.secretName"], "add `virtualhost.tls`, or remove this"),
        (&["in the controller's configuration"], "if that is set, pass the configuration with -c"),
        (&["must start with /"], "put a slash before it"),
    ];
    let fitting = REMEDIES.iter().find(|(parts, _)| parts.iter().any(|it| text.contains(it)));
    fitting.map(|(_, remedy)| *remedy)
}

/// For the faults whose messages do not say what to write instead.
fn remedy_for(reason: Reason) -> Option<&'static str> {
    Some(match reason {
        Reason::DuplicateVhost => {
            "none of them is served; keep one root, and let it list the others under `includes`"
        }
        Reason::DuplicateMatchConditions => "give each include conditions of its own",
        Reason::IgnoredField => "it has no effect as it is; change it or remove it",
        Reason::IncludeCreatesCycle => "remove one of these includes",
        Reason::JWTProviderNotDefined => "name one of the root's `virtualhost.jwtProviders`",
        Reason::MustHavePrefix => "give the route a `prefix` condition",
        Reason::Orphaned => "list it under `includes` of a valid root, or give it a `virtualhost`",
        Reason::RootIncludesRoot => "remove that HTTPProxy's `virtualhost`, or this include",
        Reason::RootProxyNotAllowedInNamespace => "move it to one of --root-namespaces",
        Reason::SecretNotValid | Reason::Condition(Cause::InvalidCertificateRef) => {
            "the Secret needs a PEM chain in `tls.crt`, and the key of its leaf in `tls.key`"
        }
        Reason::TimeoutPolicyNotValid => "write a duration such as 30s or 1m30s, or `infinity`",
        Reason::Condition(Cause::NoMatchingParent) => {
            "`sectionName` and `port` must be those of one of its listeners"
        }
        Reason::Condition(Cause::NotAllowedByListeners) => "widen a listener's `allowedRoutes`",
        Reason::Condition(Cause::NoMatchingListenerHostname) => {
            "change `hostnames`, or the listener's `hostname`"
        }
        Reason::Condition(Cause::HostnameConflict) => "leave the host to one of them",
        _ => return None,
    })
}
