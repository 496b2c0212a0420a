//! From one object's JSON to its record.
//!
//! A sound object is read in one pass that borrows its strings and skips what routing ignores.
//! Only an unsound one is read again, to learn its name and what is wrong with it.

mod config_map;
mod custom;
mod gateway;
mod ingress;
mod json;
mod metadata;
mod namespace;
mod prune;
mod schemas;
mod secret;
mod service;
mod slice;

use isoline_base::{Key, Kind, Revision};
use serde::Deserialize;

use self::json::Map;
use self::metadata::{Identity, Metadata};
pub use self::schemas::spec_fields;
use crate::Record;
use crate::record::FieldFault;

/// An object as a source needs it.
#[derive(Clone, Debug, PartialEq)]
pub struct Decoded {
    /// Its namespace and name.
    pub key: Key,
    /// Its `resourceVersion`; empty if it has none.
    pub resource_version: String,
    /// Which revision it is; zeros for what it does not say.
    pub revision: Revision,
    /// Its content.
    pub record: Record,
}

/// Why not even an object's name could be read. Quotes nothing of the object.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// It is not JSON.
    #[error("the object is not valid JSON (line {line}, column {column})")]
    Syntax {
        /// From 1.
        line: usize,
        /// From 1.
        column: usize,
    },
    /// Its name is absent or not a string.
    #[error("metadata.name must be set to a string")]
    Name,
    /// Its namespace is not a string.
    #[error("metadata.namespace must be a string")]
    Namespace,
}

/// Reads one object of `kind`, applying the API server's defaults.
///
/// Its own `kind` and `apiVersion` are not read, since the items of a list may lack them. Unsound
/// content is no error: it gives a record with [faults](Record::faults), or else
/// [`Record::Malformed`].
pub fn decode(kind: Kind, json: &[u8]) -> Result<Decoded, DecodeError> {
    let mut decoded = match kind {
        Kind::HttpProxy => {
            read_sound::<custom::Proxy>(json).map_or_else(|| custom::salvage_proxy(json), Ok)
        }
        Kind::Delegation => read_sound::<custom::Delegation>(json)
            .map_or_else(|| custom::salvage_delegation(json), Ok),
        Kind::ExtensionService => custom::read_extension(json),
        Kind::Ingress => read::<ingress::Ingress>(kind, json),
        Kind::GatewayClass => gateway::read(kind, json, gateway::class),
        Kind::Gateway => gateway::read(kind, json, gateway::gateway),
        Kind::ListenerSet => gateway::read(kind, json, gateway::listener_set),
        Kind::HttpRoute | Kind::GrpcRoute | Kind::TlsRoute | Kind::TcpRoute | Kind::UdpRoute => {
            gateway::read(kind, json, gateway::route)
        }
        Kind::ReferenceGrant => gateway::read(kind, json, gateway::grant),
        Kind::BackendTlsPolicy => gateway::read(kind, json, gateway::backend_tls),
        Kind::GatewayParameters => gateway::read(kind, json, gateway::parameters),
        Kind::Namespace => namespace::read(json),
        Kind::ConfigMap => read::<config_map::ConfigMap>(kind, json),
        Kind::Service => read::<service::Service>(kind, json),
        Kind::EndpointSlice => read::<slice::Slice>(kind, json),
        Kind::Secret => read::<secret::Secret>(kind, json),
    }?;
    if kind.is_cluster_scoped() {
        decoded.key = Key::cluster_scoped(decoded.key.name);
    }
    Ok(decoded)
}

/// The fields of one kind of object that routing reads.
trait Wire<'a>: Deserialize<'a> + Default {
    fn metadata(&self) -> &Metadata<'a>;

    fn into_record(self) -> Result<Record, FieldFault>;
}

fn read_sound<'a, W: Wire<'a>>(json: &'a [u8]) -> Option<Decoded> {
    let Map::<W>(object) = serde_json::from_slice(json).ok()?;
    let identity = object.metadata().identity()?;
    Some(identity.with(object.into_record().ok()?))
}

fn read<'a, W: Wire<'a>>(kind: Kind, json: &'a [u8]) -> Result<Decoded, DecodeError> {
    if let Some(decoded) = read_sound::<W>(json) {
        return Ok(decoded);
    }
    let identity = Identity::salvage(json)?;
    let record = json::read_with_path::<W>(json).and_then(W::into_record);
    Ok(identity.with(record.unwrap_or_else(|mut fault| {
        // The parser quotes the value that it did not expect.
        if kind == Kind::Secret {
            fault.message = secret::without_value(&fault.message);
        }
        Record::Malformed(kind, fault)
    })))
}

/// A port number, or the fault of the field at `path`.
fn port_number(number: Option<i64>, path: impl FnOnce() -> String) -> Result<u16, FieldFault> {
    let port = number.and_then(|number| u16::try_from(number).ok()).filter(|port| *port != 0);
    port.ok_or_else(|| FieldFault::new(path(), "must be a port number, from 1 to 65535"))
}

#[derive(Clone, Copy, PartialEq)]
enum Protocol {
    Tcp,
    Udp,
    Sctp,
}

impl Protocol {
    /// A port's `protocol`, or the fault of the field at `path`.
    fn read(protocol: &str, path: impl FnOnce() -> String) -> Result<Self, FieldFault> {
        match protocol {
            "" | "TCP" => Ok(Self::Tcp),
            "UDP" => Ok(Self::Udp),
            "SCTP" => Ok(Self::Sctp),
            _ => Err(FieldFault::new(path(), "must be TCP, UDP or SCTP")),
        }
    }
}
