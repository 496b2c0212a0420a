//! Lists of the present state, consumed as they arrive, in the cheapest way that a server offers.
//!
//! Pages are decoded from etcd, at several times the cost of a list from the API server's cache.
//! But that cache may lag by any amount, so no request here accepts it as it is
//! (`resourceVersion=0`): the server must first show that it has caught up.

use std::time::Duration;

use isoline_base::Str;
use tokio::time::Instant;

use super::pace::Pace;
use super::split::{Items, PageEnd};
use super::stream;
use crate::api::{Api, Body, Fault, Resource, escape};

const PAGE_SIZE: usize = 500;
/// The API server itself gives up after a minute.
const PAGE_DEADLINE: Duration = Duration::from_secs(65);
const PROBE_DEADLINE: Duration = Duration::from_secs(10);

/// Takes the objects of a list, as JSON.
pub(crate) trait Reader: Send {
    /// A list begins, no older than any before it. It may never end.
    fn begin_list(&mut self);
    fn listed(&mut self, json: &[u8]);
    /// False to pause the reading.
    fn has_room(&self) -> bool {
        true
    }
}

/// Wants only a list's resourceVersion.
struct Discard;

impl Reader for Discard {
    fn begin_list(&mut self) {}

    fn listed(&mut self, _: &[u8]) {}
}

/// The objects that a list or a watch covers.
#[derive(Clone)]
pub(super) struct Selection {
    pub(super) resource: Resource,
    pub(super) filter: Filter,
}

/// What narrows a [`Selection`].
#[derive(Clone)]
pub(super) enum Filter {
    None,
    Name(Str),
    /// A label selector.
    Labels(String),
}

impl Selection {
    pub(super) fn path(&self, query: std::fmt::Arguments) -> String {
        let collection = self.resource.collection();
        match &self.filter {
            Filter::Name(name) => {
                format!("{collection}?{query}&fieldSelector=metadata.name%3D{}", escape(name))
            }
            Filter::Labels(labels) => {
                format!("{collection}?{query}&labelSelector={}", escape(labels))
            }
            Filter::None => format!("{collection}?{query}"),
        }
    }

    /// Passes every object to `reader`, and gives the resourceVersion of the whole.
    pub(super) async fn list(&self, api: &Api, reader: &mut impl Reader) -> Result<String, Fault> {
        match stream::list(api, self, reader).await {
            Ok(version) => return Ok(version),
            // Any other way would meet the same, or add to the load.
            Err(
                fault @ (Fault::Unreachable(_)
                | Fault::Unauthorized
                | Fault::NotServed
                | Fault::Throttled { .. }),
            ) => return Err(fault),
            Err(fault) => tracing::debug!("no streaming list of {}: {fault}", self.resource),
        }
        let first = self.first_page(api, reader).await?;
        if first.next.is_empty() {
            return Ok(first.resource_version);
        }
        let path = self.path(format_args!(
            "resourceVersionMatch=NotOlderThan&resourceVersion={}",
            escape(&first.resource_version)
        ));
        // A cache that cannot catch up takes seconds to say so, and the pages go on meanwhile.
        let deadline = Instant::now() + PAGE_DEADLINE;
        let whole = tokio::select! {
            biased;
            Ok(whole) = api.open(&path, self.resource.media_type(false), deadline) => whole,
            outcome = self.pages_after(first, api, reader) => return outcome,
        };
        reader.begin_list();
        let end = match read_items(whole, deadline, reader).await {
            Ok(end) => end,
            Err(fault) => {
                api.metrics.count_fault(fault.label());
                tracing::debug!("the whole list of {} broke off: {fault}", self.resource);
                // The earlier pages are older than what has just been read.
                self.first_page(api, reader).await?
            }
        };
        self.pages_after(end, api, reader).await
    }

    /// The resourceVersion that a list would have now.
    pub(super) async fn present_version(&self, api: &Api) -> Result<String, Fault> {
        let path = self.path(format_args!("limit=1"));
        Ok(self.page(api, &path, PROBE_DEADLINE, &mut Discard).await?.resource_version)
    }

    /// It names no resourceVersion, so even a lagging API server answers with the present state.
    async fn first_page(&self, api: &Api, reader: &mut impl Reader) -> Result<PageEnd, Fault> {
        reader.begin_list();
        let path = self.path(format_args!("limit={PAGE_SIZE}"));
        self.page(api, &path, PAGE_DEADLINE, reader).await
    }

    async fn pages_after(
        &self,
        mut end: PageEnd,
        api: &Api,
        reader: &mut impl Reader,
    ) -> Result<String, Fault> {
        while !end.next.is_empty() {
            let path = self.path(format_args!("limit={PAGE_SIZE}&continue={}", escape(&end.next)));
            end = self.page(api, &path, PAGE_DEADLINE, reader).await?;
        }
        Ok(end.resource_version)
    }

    async fn page(
        &self,
        api: &Api,
        path: &str,
        allowed: Duration,
        reader: &mut impl Reader,
    ) -> Result<PageEnd, Fault> {
        let deadline = Instant::now() + allowed;
        let body = api.open(path, self.resource.media_type(false), deadline).await?;
        read_items(body, deadline, reader).await
    }
}

async fn read_items(
    mut body: Body,
    deadline: Instant,
    reader: &mut impl Reader,
) -> Result<PageEnd, Fault> {
    let (mut items, mut pace) = (Items::default(), Pace::default());
    while let Some(chunk) = body.next(deadline).await? {
        let mut input = &chunk[..];
        while let Some(item) = items.next(&mut input)? {
            reader.listed(item);
            if pace.ends_turn(item) {
                Pace::rest(reader).await;
            }
        }
    }
    items.finish()
}
