//! What would change for each object if Isoline took Contour's place.

mod by_model;
mod by_spec;
mod by_verdict;
mod case;

use std::collections::BTreeSet;

use isoline_base::ObjectRef;
use serde::Serialize;

use self::case::Case;
use super::inventory::Inventory;
use super::report::Name;
use crate::world::World;

#[derive(Serialize)]
pub struct Difference {
    pub code: Case,
    pub group: &'static str,
    pub case: &'static str,
    pub contour: &'static str,
    pub isoline: &'static str,
    /// `None` for the configuration.
    pub object: Option<Name>,
    pub field: Option<String>,
}

struct Survey<'a> {
    world: &'a World,
    inventory: &'a Inventory,
    /// Each with the path of a field, or with none.
    found: BTreeSet<(Case, Option<ObjectRef>, String)>,
}

impl Survey<'_> {
    fn note(&mut self, case: Case, object: &ObjectRef, field: &str) {
        self.found.insert((case, Some(object.clone()), field.into()));
    }

    fn note_each<const N: usize>(
        &mut self,
        object: &ObjectRef,
        field: &str,
        all: [(Case, bool); N],
    ) {
        let holding = all.into_iter().filter(|(_, holds)| *holds);
        holding.for_each(|(case, _)| self.note(case, object, field));
    }
}

/// Where Contour lets requests past an access rule, first.
pub fn differences(world: &World, inventory: &Inventory) -> Vec<Difference> {
    let mut survey = Survey { world, inventory, found: BTreeSet::new() };
    survey.look_at_specs();
    survey.look_at_verdicts();
    survey.look_at_model();
    if world.config.compile.globals.tracing.as_ref().is_some_and(|it| it.sampling == 0.0) {
        survey.found.insert((Case::SamplingZero, None, "tracing.overallSampling".into()));
    }
    let difference = |(code, object, field): (Case, Option<ObjectRef>, String)| {
        let [group, case, contour, isoline] = code.words();
        let field = Some(field).filter(|it| !it.is_empty());
        Difference { code, group, case, contour, isoline, object: object.map(Name), field }
    };
    survey.found.into_iter().map(difference).collect()
}
