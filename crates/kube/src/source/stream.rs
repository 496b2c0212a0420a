//! Streaming lists: a watch that begins with every object, and marks where they end.

use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::Instant;

use super::list::{Reader, Selection};
use super::pace::Pace;
use super::split::Lines;
use crate::api::{Api, Fault};

/// Without a resourceVersion, this asks for the present state.
const QUERY: &str = "sendInitialEvents=true&resourceVersionMatch=NotOlderThan&watch=true\
                     &allowWatchBookmarks=true&timeoutSeconds=300";
/// A server waits up to 3 s for its cache. One that ignores the request never marks the end.
const LONGEST_SILENCE: Duration = Duration::from_secs(10);

pub(super) const UNREADABLE: Fault = Fault::Garbled("an unreadable watch event");

/// One line of a watch.
#[derive(Deserialize)]
pub(super) struct WatchEvent<'a> {
    #[serde(rename = "type")]
    pub(super) change: Change,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(super) enum Change {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

impl<'a> WatchEvent<'a> {
    pub(super) fn read(line: &'a [u8]) -> Result<Self, Fault> {
        serde_json::from_slice(line).map_err(|_| UNREADABLE)
    }

    pub(super) fn json(&self) -> &'a [u8] {
        self.object.get().as_bytes()
    }
}

/// Passes every object to `reader`, and gives the resourceVersion of the whole.
pub(super) async fn list(
    api: &Api,
    selection: &Selection,
    reader: &mut impl Reader,
) -> Result<String, Fault> {
    let path = selection.path(format_args!("{QUERY}"));
    let deadline = || Instant::now() + LONGEST_SILENCE;
    let mut body = api.open(&path, selection.resource.media_type(true), deadline()).await?;
    let (mut lines, mut pace) = (Lines::default(), Pace::default());
    reader.begin_list();
    // The server also cuts a stream off when changes pile up behind it.
    while let Some(chunk) = body.next(deadline()).await.map_err(|_| Fault::Interrupted)? {
        let mut input = &chunk[..];
        while let Some(line) = lines.next(&mut input)? {
            let event = WatchEvent::read(line)?;
            match event.change {
                Change::Added => reader.listed(event.json()),
                Change::Bookmark => {
                    if let Some(version) = version_at_end(event.json()) {
                        return Ok(version);
                    }
                }
                Change::Modified | Change::Deleted => {
                    return Err(Fault::Garbled("a change before the end of a list"));
                }
                Change::Error => return Err(Fault::from_event(event.json())),
            }
            if pace.ends_turn(line) {
                Pace::rest(reader).await;
            }
        }
    }
    Err(Fault::Interrupted)
}

/// The resourceVersion of a bookmark, if it is the one that ends the list.
fn version_at_end(json: &[u8]) -> Option<String> {
    let bookmark: serde_json::Value = serde_json::from_slice(json).ok()?;
    let metadata = &bookmark["metadata"];
    let version = metadata["resourceVersion"].as_str().filter(|version| !version.is_empty())?;
    (metadata["annotations"]["k8s.io/initial-events-end"] == "true").then(|| version.into())
}
