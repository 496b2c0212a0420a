//! Messages that carry bytes, which may be a private key and so are never printed.

use std::fmt;

use prost::Name;

use crate::envoy::config::core::v3::{DataSource, data_source};
use crate::google::protobuf::Any;

impl Any {
    /// Encodes `message` under its type URL.
    pub fn pack<M: Name>(message: &M) -> Self {
        Self { type_url: M::type_url(), value: message.encode_to_vec().into() }
    }

    /// The message inside, if it is a well-formed `M`.
    pub fn unpack<M: Name + Default>(&self) -> Option<M> {
        (self.type_url == M::type_url()).then(|| M::decode(self.value.clone()).ok())?
    }
}

impl fmt::Debug for Any {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Any({}, {} bytes)", self.type_url, self.value.len())
    }
}

impl fmt::Debug for DataSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DataSource").finish_non_exhaustive()
    }
}

impl fmt::Debug for data_source::Specifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Specifier").finish_non_exhaustive()
    }
}
