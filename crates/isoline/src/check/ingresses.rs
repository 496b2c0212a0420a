//! Ingresses that are valid, and hardly what their authors meant.

use std::collections::BTreeSet;

use isoline_api::Record;
use isoline_api::record::{Ingress, PathType};
use isoline_base::ObjectRef;

use super::finding::{Clue, Finding, Severity, Spot};
use super::inventory::Inventory;
use super::spelling::Speller;

/// Signs of a regex or a glob, which real paths seldom hold.
const PATTERN_MARKS: [char; 5] = ['*', '[', '^', '|', '('];

pub fn findings(inventory: &Inventory) -> Vec<Finding> {
    let ingresses = || {
        inventory.admitted().filter_map(|(object, entry)| match &entry.record {
            Record::Ingress(ingress) => Some((object, &**ingress)),
            _ => None,
        })
    };
    let paths = ingresses().flat_map(|(_, ingress)| &ingress.paths);
    let routed: BTreeSet<_> = paths.map(|path| path.host.to_ascii_lowercase()).collect();
    let each = |(object, ingress)| {
        literal_patterns(object, ingress).chain(unused_certificates(object, ingress, &routed))
    };
    ingresses().flat_map(each).collect()
}

fn literal_patterns(object: &ObjectRef, ingress: &Ingress) -> impl Iterator<Item = Finding> {
    let literal = ingress.paths.iter().enumerate().filter(|(_, it)| {
        it.path_type != PathType::ImplementationSpecific && it.path.contains(PATTERN_MARKS)
    });
    literal.map(|(index, it)| {
        let spot = Spot::Within(object.clone(), Clue::IngressPath(index));
        let message =
            format!("the path `{}` is matched letter by letter, not as a pattern", it.path);
        Finding::new(Severity::Warning, "LiteralPath", spot, message)
            .help("write a plain prefix, or a regex with `pathType: ImplementationSpecific`")
    })
}

/// The rule may be another Ingress's, as when one Ingress holds the certificate for several.
fn unused_certificates(
    object: &ObjectRef,
    ingress: &Ingress,
    routed: &BTreeSet<String>,
) -> impl Iterator<Item = Finding> {
    let hosts = ingress.tls.iter().enumerate().flat_map(|(entry, tls)| {
        tls.hosts.iter().enumerate().map(move |(index, host)| (entry, index, host))
    });
    let unrouted = hosts.filter(|(.., host)| !routed.contains(&host.to_ascii_lowercase()));
    unrouted.map(|(entry, index, host)| {
        let spot = Spot::field(object, format!("spec.tls[{entry}].hosts[{index}]"));
        let message = format!("no rule has the host `{host}`, so HTTPS is not served for it");
        let meant = Speller::new().nearest(host, ingress.paths.iter().map(|it| &*it.host));
        let help = meant.map_or("list here the very hosts that the rules have".into(), |it| {
            format!("did you mean `{it}`?")
        });
        Finding::new(Severity::Warning, "TlsHostNotRouted", spot, message).help(help)
    })
}
