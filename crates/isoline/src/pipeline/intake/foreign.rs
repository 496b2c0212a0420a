//! Says once in the log which annotations for other controllers are not applied.

use std::collections::BTreeMap;

use isoline_api::Event;
use isoline_api::record::ForeignAnnotation;
use isoline_base::{ObjectRef, Str};
use parking_lot::Mutex;

/// The most names of access rules that are remembered, and the most of other annotations. So it
/// bounds the lines in the log too.
const MOST_NAMES: usize = 64;

/// One for the process, as the log is.
static NOTICES: Mutex<Notices> = Mutex::new(Notices::new());

/// Logs the names in `events` that are new. Those of the start wait for its end, and come together.
pub fn note(events: &[Event]) {
    let matters = |event: &&Event| match event {
        Event::Apply(_, record) => record.foreign_annotations().next().is_some(),
        _ => matches!(event, Event::Synced),
    };
    let mut events = events.iter().filter(matters).peekable();
    if events.peek().is_some() {
        let lines = NOTICES.lock().take(events);
        lines.iter().for_each(|line| tracing::warn!("{line}"));
    }
}

struct Notices {
    is_synced: bool,
    /// Access rules, and then the others. Each has an object that bears it, until it is told.
    names: [BTreeMap<Str, Option<ObjectRef>>; 2],
}

impl Notices {
    const fn new() -> Self {
        Self { is_synced: false, names: [BTreeMap::new(), BTreeMap::new()] }
    }

    /// What there is to say after `events`.
    fn take<'a>(&mut self, events: impl Iterator<Item = &'a Event>) -> Vec<String> {
        for event in events {
            let Event::Apply(key, record) = event else {
                self.is_synced |= matches!(event, Event::Synced);
                continue;
            };
            for annotation in record.foreign_annotations() {
                let names = &mut self.names[usize::from(!annotation.is_access_rule())];
                if names.len() < MOST_NAMES {
                    let bearer = || Some(ObjectRef::new(record.kind(), key.clone()));
                    names.entry(annotation.name.into()).or_insert_with(bearer);
                }
            }
        }
        if !self.is_synced {
            return Vec::new();
        }
        let openings = [
            "access rules for another controller are not applied, so they keep nobody out",
            "annotations for another controller are not applied",
        ];
        let line = |(names, opening)| {
            Some(format!("{opening}: {}; `isoline check` lists every object", untold(names)?))
        };
        self.names.iter_mut().zip(openings).filter_map(line).collect()
    }
}

fn untold(names: &mut BTreeMap<Str, Option<ObjectRef>>) -> Option<String> {
    let describe = |(name, bearer): (&Str, &mut Option<ObjectRef>)| {
        let controller = ForeignAnnotation::named(name)?.controller;
        Some(format!("{name} ({controller}, as on {})", bearer.take()?))
    };
    let all: Vec<_> = names.iter_mut().filter_map(describe).collect();
    (!all.is_empty()).then(|| all.join(", "))
}

#[cfg(test)]
mod tests {
    use isoline_base::Kind;

    use super::*;

    fn service(annotation: &str) -> Event {
        let json = format!(r#"{{"metadata":{{"name":"a","annotations":{{"{annotation}":""}}}}}}"#);
        let object = isoline_api::decode(Kind::Service, json.as_bytes()).unwrap();
        Event::Apply(object.key, object.record)
    }

    #[test]
    fn a_flood_of_names_is_bounded_and_leaves_room_for_access_rules() {
        let mut notices = Notices::new();
        assert!(notices.take([Event::Synced].iter()).is_empty());
        let flood: Vec<_> = (0..200).map(|n| service(&format!("konghq.com/n{n}"))).collect();
        let lines = flood.iter().flat_map(|event| notices.take([event].into_iter()));
        assert_eq!(lines.count(), MOST_NAMES);
        assert_eq!(notices.take([service("konghq.com/plugins")].iter()).len(), 1);
        assert!(notices.take(flood.iter()).is_empty());
    }
}
