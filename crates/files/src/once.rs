//! Reads manifests once, for commands that look and leave. It finds the files that
//! [`FileSource`](crate::FileSource) does, in the order in which they override each other.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::disk::{self, MAX_FILE_BYTES};
use crate::location::{Location, is_hidden};
use crate::{FileError, Parsed, manifest};

/// What standard input is called in messages.
const STANDARD_INPUT: &str = "<stdin>";

/// One file, and what it holds.
#[derive(Debug)]
pub struct Manifest {
    /// Its path, starting as the user wrote it.
    pub path: PathBuf,
    /// Its content; empty if that is not text.
    pub text: String,
    /// What its sound documents hold.
    pub parsed: Parsed,
    /// Why it cannot be read, or the first mistake in each broken document.
    pub errors: Vec<FileError>,
}

/// Passes on each manifest at or under `paths`. `-` is standard input, and a path may name a pipe.
pub fn read_once(paths: &[PathBuf], mut each: impl FnMut(Manifest)) {
    for path in paths {
        if path.as_os_str() == "-" {
            each(Manifest::new(STANDARD_INPUT.into(), read_stream(io::stdin().lock())));
        } else {
            visit(&Location::root(0, path), &mut Vec::new(), &mut each);
        }
    }
}

/// `above` are the real paths of the folders that `location` lies in.
fn visit(location: &Location, above: &mut Vec<PathBuf>, each: &mut impl FnMut(Manifest)) {
    let path = location.path();
    if path.is_dir() {
        if let Err(error) = visit_folder(location, &path, above, each) {
            each(Manifest::new(path, Err(error.into())));
        }
    } else if location.is_manifest() {
        let bytes = match location.is_root() && !path.is_file() {
            true => File::open(&path).map_err(FileError::from).and_then(read_stream),
            false => disk::read(&path),
        };
        each(Manifest::new(path, bytes));
    }
}

fn visit_folder(
    location: &Location,
    path: &Path,
    above: &mut Vec<PathBuf>,
    each: &mut impl FnMut(Manifest),
) -> io::Result<()> {
    let real_path = path.canonicalize()?;
    if above.contains(&real_path) {
        // A link back up, to files that are read under their shorter names.
        return Ok(());
    }
    let names = fs::read_dir(path)?.map(|entry| Ok(entry?.file_name()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.retain(|name| !is_hidden(name));
    names.sort();
    above.push(real_path);
    names.iter().for_each(|name| visit(&location.child(name), above, each));
    above.pop();
    Ok(())
}

fn read_stream(stream: impl Read) -> Result<Vec<u8>, FileError> {
    let mut bytes = Vec::new();
    let length = stream.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if length as u64 > MAX_FILE_BYTES { Err(FileError::TooLarge) } else { Ok(bytes) }
}

impl Manifest {
    fn new(path: PathBuf, bytes: Result<Vec<u8>, FileError>) -> Self {
        let decode = |bytes: Vec<u8>| manifest::text(&bytes).map(Cow::into_owned);
        let (text, mut errors) = match bytes.and_then(|it| decode(it).map_err(FileError::Parse)) {
            Ok(text) => (text, Vec::new()),
            Err(error) => (String::new(), vec![error]),
        };
        let mut parsed = Parsed::default();
        let broken = manifest::documents(&text).filter_map(|it| it.parse(&mut parsed).err());
        errors.extend(broken.map(FileError::Parse));
        Self { path, text, parsed, errors }
    }
}
