//! What all the types behind the CRDs have in common.

use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};

/// Declares objects of a CRD: every field may be absent, and none may be unknown.
///
/// Doc comments become the schema's descriptions. `required` and the other constraints reach the
/// schema alone, so that an object that breaks one can still be read.
macro_rules! objects {
    ($($(#[$attribute:meta])* pub struct $name:ident { $($fields:tt)* })*) => {$(
        #[derive(Clone, Debug, Default, PartialEq)]
        #[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
        #[serde(remote = "Self", default, deny_unknown_fields, rename_all = "camelCase")]
        $(#[$attribute])*
        pub struct $name { $($fields)* }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                // The other format is that of `Packed`, which does list the fields in order.
                match input.is_human_readable() {
                    true => Self::deserialize($crate::wire::MapOnly(input)),
                    false => Self::deserialize(input),
                }
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
                Self::serialize(self, output)
            }
        }
    )*};
}
pub(crate) use objects;

/// Stops a derived struct from taking a list as its fields in order.
pub(crate) struct MapOnly<D>(pub D);

impl<'de, D: Deserializer<'de>> Deserializer<'de> for MapOnly<D> {
    type Error = D::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.0.deserialize_map(MapOnly(visitor))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

impl<'de, V: Visitor<'de>> Visitor<'de> for MapOnly<V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<V::Value, A::Error> {
        self.0.visit_map(fields)
    }
}

/// A field's default, for `#[serde(default = "number::<1>")]`.
pub(crate) fn number<const N: i64>() -> i64 {
    N
}

/// Declares the enumerations of a CRD, each with its default. A value that is not listed is read as
/// `Unknown`, so that it cannot pass for the default.
macro_rules! choices {
    ($(
        $(#[$attribute:meta])*
        pub enum $name:ident = $default:ident { $($variant:ident = $text:literal,)* }
    )*) => {$(
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $name {
            $(#[doc = concat!("`", $text, "`.")] $variant,)*
            /// Anything else, which is a fault.
            Unknown,
        }

        impl $name {
            const KNOWN: &[Self] = &[$(Self::$variant),*];

            /// As a manifest spells it.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                    Self::Unknown => "",
                }
            }
        }

        #[allow(clippy::derivable_impls)]
        impl Default for $name {
            fn default() -> Self {
                Self::$default
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.as_str())
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                let known = if input.is_human_readable() {
                    let text = <String as serde::Deserialize>::deserialize(input)?;
                    Self::KNOWN.iter().find(|known| known.as_str() == text)
                } else {
                    Self::KNOWN.get(usize::from(<u8 as serde::Deserialize>::deserialize(input)?))
                };
                Ok(known.copied().unwrap_or(Self::Unknown))
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
                match output.is_human_readable() {
                    true => output.serialize_str(self.as_str()),
                    false => output.serialize_u8(*self as u8),
                }
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": "string", "enum": [$($text),*]})
            }
        }
    )*};
}
pub(crate) use choices;
