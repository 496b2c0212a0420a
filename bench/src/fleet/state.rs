//! Everything that the fleet knows, apart from its connections.

use std::time::Instant;

use anyhow::{Result, bail};

use super::catalog::{Catalog, Name};
use super::envoy::Envoy;
use super::expected::Expected;
use super::request::{Action, Channel};
use super::response::Response;
use super::{Protocol, Tally, Type, stream};

pub struct State {
    pub protocol: Protocol,
    pub catalog: Catalog,
    pub members: Vec<Member>,
    pub expected: Expected,
    /// Whether a reconnect waits for an answer about everything, changed or not.
    pub strict: bool,
    runtime_layers: Vec<Name>,
    failure: Option<String>,
}

pub struct Member {
    pub envoy: Envoy,
    pub tally: Tally,
    pub open: Open,
}

/// What an Envoy, or the fleet, has open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Open {
    pub connections: usize,
    pub streams: usize,
}

impl State {
    pub fn new(protocol: Protocol, runtime_layers: &[String]) -> Self {
        let mut catalog = Catalog::default();
        let name = |layer: &String| catalog.name(Type::Runtime, layer.as_bytes());
        let runtime_layers = runtime_layers.iter().map(name).collect();
        let (members, expected, failure) = Default::default();
        Self { protocol, catalog, members, expected, strict: true, runtime_layers, failure }
    }

    /// Adds an Envoy that holds nothing, and gives its number.
    pub fn enrol(&mut self) -> usize {
        let envoy = Envoy::new(self.protocol, &self.runtime_layers);
        self.members.push(Member { envoy, tally: Tally::default(), open: Open::default() });
        self.members.len() - 1
    }

    pub fn connect(&mut self, number: usize) -> Vec<Action> {
        self.members[number].envoy.connect(self.strict, &self.catalog)
    }

    pub fn receive(
        &mut self,
        number: usize,
        channel: Channel,
        message: &[u8],
        now: Instant,
    ) -> Result<Vec<Action>> {
        let Member { envoy, tally, .. } = &mut self.members[number];
        let response = Response::read(message, self.protocol, channel, &mut self.catalog)?;
        tally.bytes += (stream::PREFIX + message.len()) as u64;
        tally.resources += (response.resources.len() + response.removed.len()) as u64;
        if !self.expected.is_empty() {
            for &(edition, body) in &response.resources {
                let (kind, name) = (response.kind, self.catalog[edition].name);
                if envoy.of(kind).edition(name) != Some(edition) {
                    self.expected.notice(number, (kind, name), (edition, body), now);
                }
            }
        }
        Ok(envoy.receive(response, &self.catalog))
    }

    /// Keeps the first failure, and ends every wait for a change.
    pub fn fail(&mut self, number: usize, error: &anyhow::Error) {
        self.failure.get_or_insert(format!("simulated Envoy {number}: {error:#}"));
        self.expected = Expected::default();
    }

    pub fn check(&self) -> Result<()> {
        match &self.failure {
            Some(failure) => bail!("{failure}"),
            None => Ok(()),
        }
    }
}
