//! Reading `DiscoveryRequest` and `DeltaDiscoveryRequest`.

use isoline_base::{Place, Str};
use isoline_resource::ResourceType;
use strum::{EnumCount, VariantArray};
use xxhash_rust::xxh3::xxh3_64;

use super::proto::{field, integer, next_field};
use super::{Deframer, WireError};
use crate::protocol::{Build, Request, Shape, Version};

/// Envoy cuts its own messages at this length.
const MAX_ERROR: usize = 4096;
/// For an Envoy's name, its zone and its Node's name.
const MAX_NODE_TEXT: usize = 256;
/// The key in `Node.metadata` that `isoline bootstrap --node-name` sets.
const NODE_NAME_KEY: &[u8] = b"isoline.node-name";

/// Phrases of Envoy's that may be repeated of a secret. The text around them may quote the key.
const SECRET_FAULTS: [&str; 7] = [
    "KEY_VALUES_MISMATCH",
    "Failed to load private key",
    "Failed to load certificate chain",
    "Failed to load incomplete",
    "Failed to load trusted CA certificates",
    "Failed to load CRL",
    "Proto constraint validation failed",
];

/// The fields of a request, still in its buffer.
#[derive(Default)]
struct Fields<'a> {
    type_url: &'a [u8],
    node: Option<&'a [u8]>,
    nonce: &'a [u8],
    error: Option<&'a [u8]>,
    version_info: &'a [u8],
    names: Vec<&'a [u8]>,
    unsubscribe: Vec<&'a [u8]>,
    versions: Vec<&'a [u8]>,
}

/// Turns the bytes of one stream into requests.
pub struct RequestReader {
    shape: Shape,
    max_names: usize,
    deframer: Deframer,
    /// By type, a hash of the last list of names, which every state-of-the-world ACK repeats.
    last_names: [u64; ResourceType::COUNT],
    knows_node: bool,
}

impl RequestReader {
    pub fn new(shape: Shape, max_bytes: usize, max_names: usize) -> Self {
        let deframer = Deframer::new(max_bytes).trimming_node(if shape.delta { 1 } else { 2 });
        Self { shape, max_names, deframer, last_names: Default::default(), knows_node: false }
    }

    /// Consumes `input` up to the next request of a type that is served.
    pub fn next(&mut self, input: &mut &[u8]) -> Result<Option<Request>, WireError> {
        while let Some(message) = self.deframer.next(input)? {
            let fields = self.split(&message)?;
            if let Some(kind) = self.kind(fields.type_url)? {
                return self.convert(kind, &fields).map(Some);
            }
        }
        Ok(None)
    }

    pub fn is_mid_message(&self) -> bool {
        self.deframer.is_mid_message()
    }

    pub fn buffered(&self) -> usize {
        self.deframer.buffered()
    }

    /// The size of the request that has begun, or zero.
    pub fn message_size(&self) -> usize {
        self.deframer.message_size()
    }

    fn split<'a>(&self, mut message: &'a [u8]) -> Result<Fields<'a>, WireError> {
        let mut fields = Fields::default();
        while let Some((number, payload)) = next_field(&mut message)? {
            match (self.shape.delta, number) {
                (true, 1) | (false, 2) => fields.node = Some(payload),
                (true, 2) | (false, 4) => fields.type_url = payload,
                (true, 6) | (false, 5) => fields.nonce = payload,
                (true, 7) | (false, 6) => fields.error = Some(payload),
                (_, 3) => fields.names.push(payload),
                (true, 4) => fields.unsubscribe.push(payload),
                (true, 5) => fields.versions.push(payload),
                (false, 1) => fields.version_info = payload,
                _ => {}
            }
            let lists = [&fields.names, &fields.unsubscribe, &fields.versions];
            if lists.iter().any(|list| list.len() > self.max_names) {
                return Err(WireError::TooManyNames(self.max_names));
            }
        }
        Ok(fields)
    }

    /// `None` for a type that ADS may carry and that is not served.
    fn kind(&self, url: &[u8]) -> Result<Option<ResourceType>, WireError> {
        let named = ResourceType::VARIANTS.iter().find(|kind| kind.type_url().as_bytes() == url);
        match self.shape.only {
            Some(only) if url.is_empty() || named == Some(&only) => Ok(Some(only)),
            None if !url.is_empty() => Ok(named.copied()),
            _ => Err(WireError::WrongType),
        }
    }

    fn convert(&mut self, kind: ResourceType, fields: &Fields<'_>) -> Result<Request, WireError> {
        let mut request = Request::new(kind);
        if let Some(node) = fields.node.filter(|_| !self.knows_node) {
            request.node = Some(Str::new(&lossy(field(node, 1)?, MAX_NODE_TEXT)));
            request.place = place(node)?;
            request.build = build(node)?;
            self.knows_node = true;
        }
        request.nonce = hex(fields.nonce);
        if let Some(status) = fields.error {
            request.error = Some(safe_message(kind, field(status, 2)?));
        }
        if self.shape.delta || self.names_changed(kind, &fields.names) {
            request.names = Some(names(kind, &fields.names)?);
        }
        request.unsubscribe = names(kind, &fields.unsubscribe)?;
        for pair in &fields.versions {
            request.versions.push((name(field(pair, 1)?)?, hex(field(pair, 2)?).map(Version)));
        }
        request.resumed = !request.versions.is_empty() || !fields.version_info.is_empty();
        Ok(request)
    }

    fn names_changed(&mut self, kind: ResourceType, names: &[&[u8]]) -> bool {
        // A sum, since Envoy lists the names in no fixed order.
        let hash = names.iter().fold(1, |sum: u64, name| sum.wrapping_add(xxh3_64(name)));
        std::mem::replace(&mut self.last_names[kind as usize], hash) != hash
    }
}

/// Reads `locality.zone` and the Node's name from an `envoy.config.core.v3.Node`.
fn place(node: &[u8]) -> Result<Place, WireError> {
    let text = |bytes: &[u8]| (!bytes.is_empty()).then(|| lossy(bytes, MAX_NODE_TEXT).into());
    let mut place = Place { zone: text(field(field(node, 4)?, 2)?), node: None };
    let mut metadata = field(node, 3)?;
    while let Some((_, entry)) = next_field(&mut metadata)? {
        if field(entry, 1)? == NODE_NAME_KEY {
            place.node = text(field(field(entry, 2)?, 3)?);
        }
    }
    Ok(place)
}

/// Reads `user_agent_build_version.version` from a node.
fn build(node: &[u8]) -> Result<Option<Build>, WireError> {
    let version = field(field(node, 8)?, 1)?;
    let part = |number| integer(version, number).map(|part| part as u32);
    let build = Build { major: part(1)?, minor: part(2)?, patch: part(3)? };
    Ok((!version.is_empty()).then_some(build))
}

/// A secret's name may be any bytes that a client sent as its server name, which must not end the
/// stream. Such a name gets no answer, since Envoy could not parse one that repeats it.
fn names(kind: ResourceType, list: &[&[u8]]) -> Result<Vec<Str>, WireError> {
    let all = list.iter().map(|bytes| name(bytes));
    all.filter(|name| name.is_ok() || kind != ResourceType::Secret).collect()
}

fn name(bytes: &[u8]) -> Result<Str, WireError> {
    str::from_utf8(bytes).map(Str::new).map_err(|_| WireError::Malformed)
}

fn hex(bytes: &[u8]) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(bytes).ok().filter(|text| text.len() == 16)?, 16).ok()
}

fn lossy(bytes: &[u8], limit: usize) -> String {
    String::from_utf8_lossy(&bytes[..bytes.len().min(limit)]).into_owned()
}

fn safe_message(kind: ResourceType, bytes: &[u8]) -> String {
    let message = lossy(bytes, MAX_ERROR);
    if kind != ResourceType::Secret {
        return message;
    }
    let fault = SECRET_FAULTS.iter().find(|fault| message.contains(**fault));
    format!("{} (details withheld: they may quote the key)", fault.unwrap_or(&"Refused"))
}
