//! A world from manifests.

use std::path::PathBuf;

use isoline_api::Event;
use isoline_base::ObjectRef;
use isoline_files::{FileError, Manifest};

use super::{Error, File, Options, Place, Sighting, Source, World};

pub fn read(
    world: &mut World,
    options: &Options,
    witness: &mut dyn FnMut(Sighting<'_>),
) -> Result<(), Error> {
    let paths = world.config.from.clone();
    isoline_files::read_once(&paths, |Manifest { path, text, parsed, errors }| {
        let file = world.files.len();
        for object in parsed.objects {
            let (mut key, kind) = (object.key.clone(), object.record.kind());
            if let Some(namespace) = &options.namespace
                && !object.names_namespace
                && !kind.is_cluster_scoped()
            {
                key.namespace = namespace.clone();
            }
            let place = Place { file, line: object.line };
            world.places.insert(ObjectRef::new(kind, key.clone()), place);
            world.take(key, object.record.clone(), Source::File(place), Some(&object), witness);
        }
        world.files.push(File { path, text, warnings: parsed.warnings });
        world.broken.extend(errors.into_iter().map(|error| (file, error)));
    });
    if !options.lenient && !world.broken.is_empty() {
        let named = world.broken.drain(..).map(|(file, it)| (world.files[file].path.clone(), it));
        return Err(Error::Files(named.collect()));
    }
    // No Secret is dropped before the first compile, so none is asked for.
    world.compiler.apply(Event::Synced);
    world.settle();
    Ok(())
}

pub fn describe(broken: &[(PathBuf, FileError)]) -> String {
    let line = |(path, cause): &(PathBuf, FileError)| {
        let line = format!("{}{}{cause}", path.display(), cause.separator());
        crate::terminal::clean(&line).into_owned()
    };
    broken.iter().map(line).collect::<Vec<_>>().join("\n")
}
