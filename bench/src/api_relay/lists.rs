//! Forces a relist: ends every watch, and makes the next one of each collection ask for a revision
//! that the API server has forgotten. The 410 and the lists that follow are the server's own.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::Result;
use futures_util::StreamExt;
use http::Uri;
use http_body_util::{BodyExt, BodyStream, StreamBody};
use hyper::body::Incoming;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Body;

#[derive(Default)]
pub struct Lists {
    by_path: Mutex<HashMap<String, Progress>>,
    end_watches: Notify,
    bytes: AtomicU64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Watching,
    /// Its next watch is to fail.
    Expired,
    Listing,
}

impl Lists {
    pub fn expire(&self) {
        self.by_path.lock().values_mut().for_each(|progress| *progress = Progress::Expired);
        self.end_watches.notify_waiters();
    }

    /// Whether every collection has been listed since [`Self::expire`], and is watched again.
    pub fn are_watched(&self) -> bool {
        self.by_path.lock().values().all(|progress| *progress == Progress::Watching)
    }

    /// The bytes of lists and watches so far.
    pub fn bytes_read(&self) -> u64 {
        self.bytes.load(Relaxed)
    }

    /// Changes a watch that is to fail, and tells whether the request reads a watched collection.
    pub(super) fn inspect(&self, uri: &mut Uri) -> Result<bool> {
        let mut by_path = self.by_path.lock();
        let has = |wanted| parameters(uri).any(|pair| pair == wanted);
        let (is_streaming_list, only_asks_revision) =
            (has("sendInitialEvents=true"), has("limit=1"));
        let progress = by_path.get(uri.path()).copied();
        let expired = progress == Some(Progress::Expired);
        if !is_watch(uri) {
            if expired && !only_asks_revision {
                by_path.insert(uri.path().into(), Progress::Listing);
            }
            return Ok(progress.is_some());
        }
        if expired && !is_streaming_list {
            let others = parameters(uri).filter(|pair| !pair.starts_with("resourceVersion="));
            let others = others.collect::<Vec<_>>().join("&");
            *uri = format!("{}?{others}&resourceVersion=1", uri.path()).parse()?;
        } else {
            by_path.insert(uri.path().into(), Progress::Watching);
        }
        Ok(true)
    }

    /// Notes that a collection cannot be read, so that nobody waits for its relist.
    pub(super) fn forget(&self, path: &str) {
        self.by_path.lock().remove(path);
    }

    pub(super) fn follow(self: Arc<Self>, body: Incoming, is_watch: bool) -> Body {
        let lists = self.clone();
        let counted = body.map_frame(move |frame| {
            lists.bytes.fetch_add(frame.data_ref().map_or(0, |data| data.len() as u64), Relaxed);
            frame
        });
        if !is_watch {
            return counted.boxed_unsync();
        }
        let ended = async move { self.end_watches.notified().await };
        StreamBody::new(BodyStream::new(counted).take_until(ended)).boxed_unsync()
    }
}

pub(super) fn is_watch(uri: &Uri) -> bool {
    parameters(uri).any(|pair| pair == "watch=true")
}

fn parameters(uri: &Uri) -> impl Iterator<Item = &str> {
    uri.query().unwrap_or_default().split('&')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_expired_watch_fails_until_its_collection_is_listed_again() {
        let lists = Lists::default();
        let send = |text: &str| {
            let mut uri = text.parse().unwrap();
            lists.inspect(&mut uri).unwrap();
            uri.to_string()
        };
        let watch = "/api/v1/services?watch=true&resourceVersion=70";
        assert_eq!(send(watch), watch);
        lists.expire();
        for _ in 0..2 {
            assert_eq!(send(watch), "/api/v1/services?watch=true&resourceVersion=1");
            send("/api/v1/services?limit=1");
        }
        send("/api/v1/services?limit=500");
        assert!(!lists.are_watched());
        assert_eq!(send(watch), watch);
        assert!(lists.are_watched());
        lists.expire();
        lists.forget("/api/v1/services");
        assert!(lists.are_watched());
    }
}
