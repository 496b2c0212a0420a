//! The answer, with every finding in its place. Its JSON form is documented in docs/check.md.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::process::ExitCode;

use isoline_base::{ObjectRef, Str};
use isoline_files::{Outline, document_ranges, outlines};
use serde::{Serialize, Serializer};

use super::annotations::ACCESS_RULE;
use super::contour::Difference;
use super::excerpt::{self, Excerpt};
use super::finding::{Clue, Finding, Severity, Spot, UNREADABLE};
use super::inventory::{Inventory, Origin};
use super::memory::Memory;
use super::{Error, locate};
use crate::world::World;

#[derive(Serialize)]
pub struct Report {
    pub result: Outcome,
    pub summary: Summary,
    pub findings: Vec<Placed>,
    pub migration: Option<Migration>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Valid,
    Faults,
    Unreadable,
}

#[derive(Default, Serialize)]
pub struct Summary {
    pub objects: usize,
    pub files: usize,
    pub server: Option<String>,
    pub errors: usize,
    pub warnings: usize,
    pub notes: usize,
}

#[derive(Serialize)]
pub struct Migration {
    pub differences: Vec<Difference>,
    pub memory: Memory,
}

#[derive(Serialize)]
pub struct Placed {
    pub severity: Severity,
    pub code: String,
    pub message: String,
    pub help: Option<String>,
    #[serde(flatten)]
    pub location: Location,
    pub related: Vec<Related>,
}

#[derive(Serialize)]
pub struct Related {
    pub label: &'static str,
    #[serde(flatten)]
    pub location: Location,
}

#[derive(Clone, Default, Serialize)]
pub struct Location {
    pub object: Option<Name>,
    pub field: Option<String>,
    pub file: Option<String>,
    pub line: Option<usize>,
    pub template: Option<String>,
    pub excerpt: Option<Excerpt>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name(pub ObjectRef);

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        let ObjectRef { kind, key } = &self.0;
        let parts =
            [("kind", kind.into()), ("namespace", key.namespace.as_str()), ("name", &key.name)];
        output.collect_map(parts)
    }
}

impl Serialize for Excerpt {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_str(&self.text)
    }
}

impl Outcome {
    pub fn exit_code(self) -> ExitCode {
        ExitCode::from(self as u8)
    }
}

impl Report {
    pub fn new(
        world: &World,
        inventory: &Inventory,
        findings: Vec<Finding>,
        migration: Option<Migration>,
        is_strict: bool,
    ) -> Self {
        let atlas = Atlas::new(world, inventory, &findings);
        let mut findings: Vec<_> = findings.into_iter().flat_map(|it| atlas.place(it)).collect();
        findings.sort_by(|a, b| a.order().cmp(&b.order()));
        findings.dedup_by(|a, b| a.order() == b.order());
        let count = |severity| findings.iter().filter(|it| it.severity == severity).count();
        let summary = Summary {
            objects: inventory.len(),
            files: world.files.len(),
            server: world.server.clone(),
            errors: count(Severity::Error),
            warnings: count(Severity::Warning),
            notes: count(Severity::Note),
        };
        let result = if findings.iter().any(|finding| finding.code == UNREADABLE) {
            Outcome::Unreadable
        } else if summary.errors > 0 || (is_strict && summary.warnings > 0) {
            Outcome::Faults
        } else {
            Outcome::Valid
        };
        Self { result, summary, findings, migration }
    }

    /// For when there is no world to check.
    pub fn of_failure(error: &Error) -> Self {
        let finding = Placed {
            severity: Severity::Error,
            code: UNREADABLE.into(),
            message: error.to_string(),
            help: None,
            location: Location::default(),
            related: Vec::new(),
        };
        let summary = Summary { errors: 1, ..Summary::default() };
        Self { result: Outcome::Unreadable, summary, findings: vec![finding], migration: None }
    }
}

impl Placed {
    fn order(&self) -> impl Ord + '_ {
        let Location { object, field, file, line, .. } = &self.location;
        let can_wait = ![UNREADABLE, ACCESS_RULE].contains(&self.code.as_str());
        (self.severity, can_wait, file, line, object, field, &self.message)
    }
}

/// Finds spots in the files, or in what a cluster has stored.
struct Atlas<'a> {
    world: &'a World,
    inventory: &'a Inventory,
    /// Of the objects that findings are about.
    outlines: BTreeMap<Origin, Outline>,
    /// For each file, once it is needed.
    documents: Vec<OnceCell<Vec<Range<usize>>>>,
    line_starts: Vec<OnceCell<Vec<usize>>>,
}

impl<'a> Atlas<'a> {
    fn new(world: &'a World, inventory: &'a Inventory, findings: &[Finding]) -> Self {
        let mut atlas = Self {
            world,
            inventory,
            outlines: BTreeMap::new(),
            documents: vec![OnceCell::new(); world.files.len()],
            line_starts: vec![OnceCell::new(); world.files.len()],
        };
        let related = findings.iter().flat_map(|it| &it.related).map(|(_, spot)| spot);
        let spots = findings.iter().map(|it| &it.spot).chain(related);
        let mut origins: Vec<_> = spots.filter_map(|spot| atlas.origin(spot)).collect();
        origins.sort_unstable();
        for origins in origins.chunk_by(|a, b| a.file == b.file) {
            let file = origins[0].file;
            let offsets: Vec<_> = origins.iter().map(|it| it.offset).collect();
            let found = outlines(&world.files[file].text, &offsets).into_iter();
            atlas.outlines.extend(found.map(|(offset, it)| (Origin { file, offset }, it)));
        }
        atlas
    }

    fn origin(&self, spot: &Spot) -> Option<Origin> {
        match spot {
            Spot::Overridden(_, origin) => Some(*origin),
            _ => self.inventory.get(spot.object()?)?.origin,
        }
    }

    /// Once for each field that it is about.
    fn place(&self, finding: Finding) -> Vec<Placed> {
        let Finding { severity, code, message, help, spot, related } = finding;
        let first = |(label, spot): &(&'static str, Spot)| {
            Some(Related { label, location: self.locations(spot).into_iter().next()? })
        };
        let placed = |location| Placed {
            severity,
            code: code.clone(),
            message: message.clone(),
            help: help.clone(),
            location,
            related: related.iter().filter_map(first).collect(),
        };
        self.locations(&spot).into_iter().map(placed).collect()
    }

    /// Never empty.
    fn locations(&self, spot: &Spot) -> Vec<Location> {
        let name = Clue::Path("metadata.name".into());
        let (object, clue) = match spot {
            Spot::Nowhere => return vec![Location::default()],
            Spot::File(file, line) => return vec![self.line(*file, *line)],
            Spot::Within(object, clue) => (object, clue),
            Spot::Overridden(object, _) => (object, &name),
        };
        let Some((origin, outline)) =
            self.origin(spot).and_then(|it| self.outlines.get_key_value(&it))
        else {
            return self.stored(object, clue);
        };
        let text = &self.world.files[origin.file].text;
        let locate = |index: usize| Location {
            object: Some(Name(object.clone())),
            field: Some(outline.fields[index].path.clone()).filter(|path| !path.is_empty()),
            line: Some(outline.fields[index].line),
            excerpt: Some(excerpt::of_field(text, object.kind, outline, index)),
            ..self.in_document(origin.file, origin.offset).0
        };
        locate::fields(object, outline, clue).into_iter().map(locate).collect()
    }

    /// In an object that no file holds.
    fn stored(&self, object: &ObjectRef, clue: &Clue) -> Vec<Location> {
        let stored = self.inventory.get(object).and_then(|entry| entry.stored.as_ref());
        let outline = stored.and_then(|it| outlines(&it.json, &[0]).remove(&0));
        let paths = match (clue, outline) {
            (Clue::Path(path), None) => vec![Str::new(path)],
            (Clue::Path(path), _) if !path.starts_with("spec") => vec![Str::new(path)],
            (_, None) => vec![Str::default()],
            (_, Some(outline)) => {
                let found = locate::fields(object, &outline, clue).into_iter();
                found.map(|index| Str::new(&outline.fields[index].path)).collect()
            }
        };
        let locate = |path: Str| Location {
            object: Some(Name(object.clone())),
            field: (!path.is_empty()).then(|| path.to_string()),
            ..Location::default()
        };
        paths.into_iter().map(locate).collect()
    }

    fn line(&self, file: usize, line: Option<usize>) -> Location {
        let text = &self.world.files[file].text;
        let starts = self.line_starts[file].get_or_init(|| {
            [0].into_iter().chain(text.match_indices('\n').map(|(end, _)| end + 1)).collect()
        });
        let start = line.and_then(|line| starts.get(line.checked_sub(1)?)).copied();
        let (location, document) = self.in_document(file, start.unwrap_or(text.len()));
        // Only from the document that is searched for signs of a Secret.
        let shown = start.and_then(|start| text.get(start..document.end)?.lines().next());
        let shown = shown.filter(|line| !line.trim().is_empty());
        let excerpt = shown.map(|line| excerpt::of_broken_line(&text[document], line));
        Location { line, excerpt, ..location }
    }

    /// The file and template of the document around `offset`, and its bytes.
    fn in_document(&self, file: usize, offset: usize) -> (Location, Range<usize>) {
        let (path, text) = (&self.world.files[file].path, &self.world.files[file].text);
        let all = self.documents[file].get_or_init(|| document_ranges(text));
        let index = all.partition_point(|it| it.end <= offset).min(all.len().saturating_sub(1));
        let document = all.get(index).cloned().unwrap_or_default();
        let template = excerpt::template(&text[document.clone()]).map(Into::into);
        (
            Location { file: Some(path.display().to_string()), template, ..Location::default() },
            document,
        )
    }
}
