//! Paged lists, consumed as they arrive.

use std::time::Duration;

use isoline_base::Str;
use tokio::time::Instant;

use super::split::{Items, PageEnd};
use crate::api::{Api, Fault, Resource, escape};

const PAGE_SIZE: usize = 500;
/// The API server itself gives up after a minute.
const PAGE_DEADLINE: Duration = Duration::from_secs(65);
const PROBE_DEADLINE: Duration = Duration::from_secs(10);
/// Objects handled before other tasks get the thread: a fraction of a millisecond's work.
pub(super) const TURN: usize = 8;

/// The objects that a list or a watch covers.
#[derive(Clone)]
pub(super) struct Selection {
    pub(super) resource: Resource,
    /// Narrows it to one object.
    pub(super) name: Option<Str>,
}

impl Selection {
    pub(super) fn path(&self, query: std::fmt::Arguments) -> String {
        let collection = self.resource.collection();
        match &self.name {
            Some(name) => {
                format!("{collection}?{query}&fieldSelector=metadata.name%3D{}", escape(name))
            }
            None => format!("{collection}?{query}"),
        }
    }

    /// Passes every object to `each`, and gives the resourceVersion of the whole.
    ///
    /// It names no resourceVersion, so even a lagging API server answers with the present state.
    pub(super) async fn list(
        &self,
        api: &Api,
        mut each: impl FnMut(&[u8]),
    ) -> Result<String, Fault> {
        let mut path = self.path(format_args!("limit={PAGE_SIZE}"));
        loop {
            let end = read_page(api, &self.resource, &path, PAGE_DEADLINE, &mut each).await?;
            if end.next.is_empty() {
                return Ok(end.resource_version);
            }
            path = self.path(format_args!("limit={PAGE_SIZE}&continue={}", escape(&end.next)));
        }
    }

    /// The resourceVersion that a list would have now.
    pub(super) async fn present_version(&self, api: &Api) -> Result<String, Fault> {
        let path = self.path(format_args!("limit=1"));
        Ok(read_page(api, &self.resource, &path, PROBE_DEADLINE, &mut |_| {})
            .await?
            .resource_version)
    }
}

async fn read_page(
    api: &Api,
    resource: &Resource,
    path: &str,
    allowed: Duration,
    each: &mut impl FnMut(&[u8]),
) -> Result<PageEnd, Fault> {
    let deadline = Instant::now() + allowed;
    let mut body = api.open(path, resource.media_type(false), deadline).await?;
    let mut items = Items::default();
    let mut count = 0;
    while let Some(chunk) = body.next(deadline).await? {
        let mut input = &chunk[..];
        while let Some(item) = items.next(&mut input)? {
            each(item);
            count += 1;
            if count % TURN == 0 {
                tokio::task::yield_now().await;
            }
        }
    }
    items.finish()
}
