//! The containers' output, for `pods/log`.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use http::Uri;
use jiff::Timestamp;
use parking_lot::Mutex;

/// By `namespace/pod/container`.
#[derive(Clone, Default)]
pub(super) struct Logs(Arc<Mutex<HashMap<String, Arc<Log>>>>);

/// The output of all of a container's runs.
pub(super) struct Log {
    path: PathBuf,
    /// Lengths that the file had, each with the first time at which it was seen so.
    marks: Mutex<Vec<(Timestamp, u64)>>,
}

impl Log {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Dates what has been written so far. `sinceTime` is as exact as this is frequent.
    pub fn mark(&self) {
        let length = fs::metadata(&self.path).map_or(0, |file| file.len());
        let mut marks = self.marks.lock();
        if marks.last().is_none_or(|(_, known)| *known < length) {
            marks.push((Timestamp::now(), length));
        }
    }

    fn since(&self, time: Timestamp) -> Result<Bytes> {
        let older = self.marks.lock().iter().rfind(|(seen, _)| *seen < time).map_or(0, |it| it.1);
        Ok(Bytes::from(fs::read(&self.path)?).slice(usize::try_from(older)?..))
    }
}

impl Logs {
    pub fn add(&self, container: String, path: PathBuf) -> Arc<Log> {
        let log = Arc::new(Log { path, marks: Mutex::default() });
        self.0.lock().insert(container, log.clone());
        log
    }

    pub fn read(&self, uri: &Uri) -> Result<Bytes> {
        let container =
            uri.path().strip_prefix("/containerLogs/").context("only logs and ports are served")?;
        let log = self.0.lock().get(container).cloned().context("no such container")?;
        let mut since = Timestamp::MIN;
        for option in uri.query().unwrap_or_default().split_terminator('&') {
            match option.strip_prefix("sinceTime=") {
                Some(time) => since = time.replace("%3A", ":").replace("%2B", "+").parse()?,
                None => bail!("the lab does not have the log option {option}"),
            }
        }
        log.since(since)
    }
}
