//! `/debug/pprof`: profiles in pprof format, at the paths where Go programs have them.
//!
//! A profile holds code addresses, function names and counts, never the contents of memory.

mod cpu;
mod heap;

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, io};

use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use http::{HeaderValue, Response, StatusCode};
use jemalloc_pprof::StackProfile;

use super::{Body, plain};

const INDEX: &str = "\
/debug/pprof/heap               the memory in use, by where it was allocated
/debug/pprof/profile?seconds=N  the CPU time of the next N seconds (30 unless given)

Read either with `go tool pprof URL`.";
const DEFAULT_SECONDS: u64 = 30;
const MOST_SECONDS: u64 = 300;
/// Writable in a container whose root filesystem is not.
const SHARED_MEMORY: &str = "/dev/shm";

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("seconds must be a whole number from 1 to {MOST_SECONDS}")]
    Seconds,
    #[error(
        "the heap profile is a snapshot and takes no seconds; compare two with pprof's -diff_base"
    )]
    HeapOverTime,
    #[error("a CPU profile is already being taken; try again when it ends")]
    Busy,
    #[error("heap sampling is off; remove prof:false from _RJEM_MALLOC_CONF")]
    SamplingOff,
    #[error(
        "profiles need a temporary file, but neither {0} nor {SHARED_MEMORY} takes one ({1}); \
         set TMPDIR to a writable folder"
    )]
    NoScratch(PathBuf, io::Error),
    #[error("cannot take the profile: {0}")]
    Profiler(String),
}

impl Error {
    fn profiler(cause: impl std::fmt::Display) -> Self {
        Self::Profiler(cause.to_string())
    }

    fn status(&self) -> StatusCode {
        match self {
            Self::Seconds | Self::HeapOverTime => StatusCode::BAD_REQUEST,
            Self::Busy => StatusCode::CONFLICT,
            Self::SamplingOff | Self::NoScratch(..) | Self::Profiler(_) => {
                StatusCode::INTERNAL_SERVER_ERROR
            }
        }
    }
}

pub(super) async fn page(path: &str, query: &str) -> Option<Response<Body>> {
    let seconds = query.split('&').find_map(|pair| pair.strip_prefix("seconds="));
    let profile = match path {
        "" | "/" => return Some(plain(StatusCode::OK, INDEX)),
        "/heap" if seconds.is_some() => Err(Error::HeapOverTime),
        "/heap" => on_own_thread(heap::profile).await,
        "/profile" => cpu_profile(seconds).await,
        _ => return None,
    };
    Some(profile.map_or_else(|error| plain(error.status(), error), download))
}

async fn cpu_profile(seconds: Option<&str>) -> Result<Vec<u8>, Error> {
    let seconds = seconds.map_or(Ok(DEFAULT_SECONDS), str::parse).ok();
    let seconds = seconds.filter(|n| (1..=MOST_SECONDS).contains(n)).ok_or(Error::Seconds)?;
    // A client that hangs up drops this future and its sender, which ends the wait.
    let (_client, hung_up) = mpsc::channel::<()>();
    let wait = move || _ = hung_up.recv_timeout(Duration::from_secs(seconds));
    on_own_thread(|| cpu::profile(wait)).await
}

async fn on_own_thread(
    profile: impl FnOnce() -> Result<Vec<u8>, Error> + Send + 'static,
) -> Result<Vec<u8>, Error> {
    let taking = tokio::task::spawn_blocking(|| choose_scratch().and_then(|()| profile()));
    taking.await.map_err(Error::profiler)?
}

/// Both profilers write a temporary file, wherever `tempfile` puts it.
fn choose_scratch() -> Result<(), Error> {
    let Err(error) = tempfile::NamedTempFile::new() else { return Ok(()) };
    if tempfile::NamedTempFile::new_in(SHARED_MEMORY).is_err() {
        return Err(Error::NoScratch(env::temp_dir(), error));
    }
    // Fails only where another request has just done the same.
    _ = tempfile::env::override_temp_dir(Path::new(SHARED_MEMORY));
    Ok(())
}

/// Names the functions too, so that reading a profile needs no copy of the binary.
fn encode(profile: &StackProfile, measure: (&str, &str)) -> Vec<u8> {
    let encoded = profile.to_pprof(measure, measure, None);
    // The symbol tables take several MiB.
    backtrace::clear_symbol_cache();
    encoded
}

fn download(profile: Vec<u8>) -> Response<Body> {
    let mut response = Response::new(profile.into());
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/octet-stream"));
    headers.insert(CONTENT_DISPOSITION, HeaderValue::from_static("attachment"));
    response
}
