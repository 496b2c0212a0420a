//! A world from manifests.

use isoline_api::Event;
use isoline_base::ObjectRef;
use isoline_files::{FileError, Manifest, Object};

use super::{Error, File, Place, Sighting, Source, World};

pub fn read(world: &mut World, witness: &mut dyn FnMut(Sighting<'_>)) -> Result<(), Error> {
    let mut broken = Vec::new();
    isoline_files::read_once(&world.config.from.clone(), |Manifest { path, text, parsed }| {
        let parsed = match parsed {
            Ok(parsed) => parsed,
            Err(cause) => return broken.push((File { path, text, warnings: Vec::new() }, cause)),
        };
        for Object { key, record, line, .. } in parsed.objects {
            let place = Place { file: world.files.len(), line };
            world.places.insert(ObjectRef::new(record.kind(), key.clone()), place);
            world.take(key, record, Source::File(place), witness);
        }
        world.files.push(File { path, text, warnings: parsed.warnings });
    });
    if !broken.is_empty() {
        return Err(Error::Files(broken));
    }
    // No Secret is dropped before the first compile, so none is asked for.
    world.compiler.apply(Event::Synced);
    world.settle();
    Ok(())
}

pub fn describe(broken: &[(File, FileError)]) -> String {
    let line = |(file, cause): &(File, FileError)| {
        format!("{}{}{cause}", file.path.display(), cause.separator())
    };
    broken.iter().map(line).collect::<Vec<_>>().join("\n")
}
