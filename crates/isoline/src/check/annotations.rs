//! What is meant for another controller: annotations, and objects of another class.

use std::collections::{BTreeMap, BTreeSet};

use isoline_api::Record;
use isoline_api::record::ForeignAnnotation;
use isoline_base::{Key, Kind, ObjectRef, Str};

use super::finding::{Clue, Finding, Severity, Spot};
use super::inventory::Inventory;
use super::spelling::Speller;
use super::usage;
use super::written::is_of_another_controller;
use crate::terminal::counted;
use crate::world::World;

/// The code of an annotation that would have kept requests out.
pub const ACCESS_RULE: &str = "ForeignAccessRule";
/// The most names that a note on a whole class lists.
const MOST_NAMED: usize = 10;

/// A part of an annotation's name, and what does its work. The first that fits is taken.
const COUNTERPARTS: [(&str, &str); 15] = [
    ("auth-tls", "an HTTPProxy's `tls.clientValidation`"),
    ("auth", "an HTTPProxy's `authorization` or `jwtProviders`"),
    ("denylist-source-range", "an HTTPProxy's `ipDenyPolicy`"),
    ("source-range", "an HTTPProxy's `ipAllowPolicy`"),
    ("limit-r", "an HTTPProxy's `rateLimitPolicy`"),
    ("plugins", "an HTTPProxy's `authorization`, `jwtProviders` or `ipAllowPolicy`"),
    ("/protocols", "the annotation ingress.kubernetes.io/force-ssl-redirect"),
    ("ssl-redirect", "the annotation ingress.kubernetes.io/force-ssl-redirect"),
    ("ssl-passthrough", "an HTTPProxy's `tls.passthrough`"),
    ("rewrite", "an HTTPProxy's `pathRewritePolicy`"),
    ("strip-path", "an HTTPProxy's `pathRewritePolicy`"),
    ("cors", "an HTTPProxy's `corsPolicy`"),
    ("read-timeout", "the annotation projectcontour.io/response-timeout"),
    ("protocol", "the `appProtocol` of the Service's port"),
    ("canary", "weights among the `services` of an HTTPProxy's route"),
];

pub fn findings(world: &World, inventory: &Inventory) -> Vec<Finding> {
    let clusters = world.contributions.iter().flat_map(|it| usage::clusters(it));
    let routed: hashbrown::HashSet<&Key> = clusters.map(|it| &it.target.service).collect();
    let mut found = Vec::new();
    for (object, entry) in inventory.admitted() {
        // In a cluster, the other controller may still be serving these.
        let is_ours = world.server.is_none()
            || match object.kind {
                Kind::Service => routed.contains(&object.key),
                _ => !is_of_another_controller(world, object),
            };
        let all = entry.record.foreign_annotations().filter(|_| is_ours);
        found.extend(all.map(|annotation| not_applied(object, annotation)));
    }
    found.extend(other_classes(world, inventory));
    found
}

fn not_applied(object: &ObjectRef, annotation: ForeignAnnotation<'_>) -> Finding {
    let ForeignAnnotation { name, controller, .. } = annotation;
    let (code, effect) = match annotation.is_access_rule() {
        true => (ACCESS_RULE, "is not applied, so it keeps nobody out"),
        false => ("ForeignAnnotation", "is not applied"),
    };
    let help = match COUNTERPARTS.iter().find(|(part, _)| name.contains(part)) {
        Some((_, counterpart)) => format!("use {counterpart}"),
        None if annotation.is_access_rule() => {
            format!("replace the rule before this leaves {controller}")
        }
        None => format!("remove it once this has left {controller}"),
    };
    let spot = Spot::field(object, format!("metadata.annotations.{name}"));
    let message = format_args!("{name} is meant for {controller} and {effect}");
    Finding::new(Severity::Warning, code, spot, message).help(help)
}

/// One finding for each ingress class that is not served.
fn other_classes(world: &World, inventory: &Inventory) -> Vec<Finding> {
    let settings = &world.config.compile;
    let mut by_class = BTreeMap::<Option<&Str>, Vec<(&ObjectRef, &Record)>>::new();
    for (object, entry) in inventory.all().filter(|(_, entry)| !entry.is_admitted) {
        let class = match &entry.record {
            Record::HttpProxy(proxy) => &proxy.class,
            Record::Ingress(ingress) => &ingress.class,
            _ => continue,
        };
        if settings.namespaces.is_empty() || settings.namespaces.contains(&object.key.namespace) {
            by_class.entry(class.as_ref()).or_default().push((object, &entry.record));
        }
    }
    let mut served: Vec<_> = settings.classes.iter().map(Str::as_str).collect();
    served.extend(served.is_empty().then_some("contour"));
    by_class.into_iter().filter_map(|(class, all)| other_class(class, &all, &served)).collect()
}

fn other_class(
    class: Option<&Str>,
    all: &[(&ObjectRef, &Record)],
    served: &[&str],
) -> Option<Finding> {
    let objects = counted(all.len(), "object");
    let mut message = match class {
        Some(class) => format!("not checked: {objects} of the class {class:?}, such as this"),
        None => format!("not checked: {objects} with no class, such as this"),
    };
    let foreign: BTreeSet<_> = all.iter().flat_map(|(_, it)| it.foreign_annotations()).collect();
    if !foreign.is_empty() {
        let mut names: Vec<_> = foreign.iter().take(MOST_NAMED).map(|it| it.name).collect();
        names.extend((foreign.len() > MOST_NAMED).then_some("and more"));
        message += &format!("; Isoline would not apply {}", names.join(", "));
    }
    let meant = class.and_then(|class| Speller::new().nearest(class, served.iter().copied()));
    let (severity, help) = match (meant, class) {
        (Some(meant), _) => (Severity::Warning, format!("did you mean `{meant}`?")),
        (None, Some(class)) => {
            (Severity::Note, format!("to check that class, pass --ingress-class-name {class}"))
        }
        (None, None) => (Severity::Note, "to check those, leave out --ingress-class-name".into()),
    };
    let spot = Spot::Within(all.first()?.0.clone(), Clue::Class);
    Some(Finding::new(severity, "NotChecked", spot, message).help(help))
}
