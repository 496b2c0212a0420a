//! Strings, lists and objects that read `null` as absent, as Kubernetes does.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use isoline_base::Str;
use serde::de::{Deserialize, Deserializer, Visitor};

use crate::record::FieldFault;
use crate::wire::MapOnly;

/// A string, borrowed from the input unless it holds an escape.
#[derive(Default)]
pub struct Text<'a>(Cow<'a, str>);

impl Text<'_> {
    pub fn intern(&self) -> Str {
        Str::new(self)
    }

    pub fn intern_if_set(&self) -> Option<Str> {
        (!self.is_empty()).then(|| self.intern())
    }
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct TextVisitor;

        impl<'de> Visitor<'de> for TextVisitor {
            type Value = Cow<'de, str>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self::Value, E> {
                Ok(Cow::Borrowed(text))
            }

            fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
                Ok(Cow::Owned(text.to_owned()))
            }

            fn visit_unit<E>(self) -> Result<Self::Value, E> {
                Ok(Cow::Borrowed(""))
            }
        }

        input.deserialize_any(TextVisitor).map(Self)
    }
}

/// A list.
pub struct List<T>(Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(Self(Option::deserialize(input)?.unwrap_or_default()))
    }
}

/// An object with the fields of `T`.
#[derive(Default)]
pub struct Map<T>(pub T);

impl<T> Deref for Map<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<'de, T: Deserialize<'de> + Default> Deserialize<'de> for Map<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct MapVisitor<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de> + Default> Visitor<'de> for MapVisitor<T> {
            type Value = T;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_none<E>(self) -> Result<T, E> {
                Ok(T::default())
            }

            fn visit_some<D: Deserializer<'de>>(self, input: D) -> Result<T, D::Error> {
                T::deserialize(MapOnly(input))
            }
        }

        input.deserialize_option(MapVisitor(PhantomData)).map(Self)
    }
}

/// Reads an object slowly, so as to name the field that stops it.
pub fn read_with_path<'a, T: Deserialize<'a> + Default>(json: &'a [u8]) -> Result<T, FieldFault> {
    match serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(json)) {
        Ok(Map(object)) => Ok(object),
        Err(error) => {
            // The position is in JSON that the user may never have seen.
            let message = error.inner().to_string();
            let message = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
            let message = message.replace("expected i64", "expected an integer");
            Err(FieldFault::new(error.path().to_string(), message))
        }
    }
}
