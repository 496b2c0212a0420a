//! Specifications as bytes, between the times that they are compiled.

use std::fmt;
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// A value in which a field that is not set takes one byte, so that a schema can grow without
/// every object growing with it. Equal values give equal bytes.
///
/// Neither direction can fail for the types of a CRD: they have no field whose presence or type
/// depends on its value, and a test sends every field through.
#[derive(Clone, PartialEq)]
pub struct Packed<T>(Box<[u8]>, PhantomData<T>);

impl<T: Serialize + DeserializeOwned + Default> Packed<T> {
    /// Packs `value`.
    pub fn new(value: &T) -> Self {
        // A copy, since shrinking a buffer may leave it in its larger size class.
        Self(postcard::to_allocvec(value).unwrap_or_default().as_slice().into(), PhantomData)
    }

    /// The value.
    pub fn unpack(&self) -> T {
        let value = postcard::from_bytes(&self.0);
        debug_assert!(value.is_ok(), "a packed value cannot be read back");
        value.unwrap_or_default()
    }

    /// How many bytes it takes.
    pub fn size(&self) -> usize {
        self.0.len()
    }
}

impl<T: Serialize + DeserializeOwned + Default + fmt::Debug> fmt::Debug for Packed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.unpack().fmt(f)
    }
}
