//! Reads a response of either dialect.

use anyhow::Result;

use super::catalog::{Catalog, Edition, Name, Sent};
use super::request::Channel;
use super::wire::{each, pick};
use super::{Protocol, Type};

const VERSION: u32 = 1;
const RESOURCES: u32 = 2;
const TYPE_URL: u32 = 4;
const NONCE: u32 = 5;
const REMOVED: u32 = 6;

/// A response, with its resources looked up in the catalog.
pub struct Response<'a> {
    pub kind: Type,
    pub resources: Vec<(Edition, &'a [u8])>,
    pub removed: Vec<Name>,
    pub receipt: Receipt,
}

/// What an acknowledgement repeats.
#[derive(Clone, Debug, Default)]
pub struct Receipt {
    pub version: Box<[u8]>,
    pub nonce: Box<[u8]>,
    /// The name whose own stream the response came on.
    pub stream: Option<Name>,
}

impl<'a> Response<'a> {
    pub fn read(
        message: &'a [u8],
        protocol: Protocol,
        channel: Channel,
        catalog: &mut Catalog,
    ) -> Result<Self> {
        let [version, url, nonce] = pick(message, [VERSION, TYPE_URL, NONCE])?;
        let kind = Type::from_url(url)?;
        let stream = match channel {
            Channel::Named(_, name) => Some(name),
            Channel::Aggregated | Channel::Whole(_) => None,
        };
        let (mut resources, mut removed) = (Vec::new(), Vec::new());
        each(message, |tag, content| {
            let sent = match (tag, protocol) {
                (RESOURCES, Protocol::Delta) => {
                    let [version, any, name] = pick(content, [1, 2, 3])?;
                    Sent { name: Some(name), version, body: value(any)? }
                }
                (RESOURCES, _) => {
                    let version = if stream.is_some() { version } else { &[] };
                    Sent { name: None, version, body: value(content)? }
                }
                (REMOVED, Protocol::Delta) => {
                    removed.push(catalog.name(kind, content));
                    return Ok(());
                }
                _ => return Ok(()),
            };
            resources.push((catalog.learn(kind, &sent)?, sent.body));
            Ok(())
        })?;
        let receipt = Receipt { version: version.into(), nonce: nonce.into(), stream };
        Ok(Self { kind, resources, removed, receipt })
    }
}

/// The content of an `Any`.
fn value(any: &[u8]) -> Result<&[u8]> {
    pick(any, [2]).map(|[value]| value)
}
