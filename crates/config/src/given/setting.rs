//! Reads one given value as the type that its setting has.

use std::fmt::Display;
use std::ops::RangeInclusive;

use isoline_base::Key;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::node::Node;
use crate::Error;
use crate::error::{nearest, suggestion};

/// A place in the configuration, whether or not anything is there. An empty text is no value.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    given: Option<&'a Node>,
    default: Option<&'a Node>,
    /// The place of what is around it.
    around: &'a str,
}

impl<'a> Setting<'a> {
    pub(super) fn root(given: &'a Node, default: &'a Node) -> Self {
        Self { given: Some(given), default: Some(default), around: "" }
    }

    fn of(node: &'a Node) -> Self {
        Self { given: Some(node), default: None, around: "" }
    }

    pub fn at(&self, path: &str) -> Self {
        let within = |node: Option<&'a Node>| node?.get(path);
        Self { given: within(self.given), default: within(self.default), around: self.place() }
    }

    /// From the root, the setting that the configuration file calls `key`, or the nearest around it.
    pub fn at_file_key(&self, key: &str) -> Self {
        super::file::setting_of(key).split('.').fold(*self, |around, name| {
            Some(around.at(name)).filter(Self::exists).unwrap_or(around)
        })
    }

    /// Whether it was written, even if empty.
    pub fn exists(&self) -> bool {
        self.given.is_some()
    }

    fn node(&self) -> Option<&'a Node> {
        self.given.filter(|node| node.text.as_deref() != Some("")).or(self.default)
    }

    /// Where it was given, or else where it could be.
    pub fn place(&self) -> &'a str {
        self.node().or(self.given).map_or(self.around, |node| &node.place)
    }

    /// Whether it or anything within it has a value, defaults aside.
    pub fn is_given(&self) -> bool {
        self.given.is_some_and(|node| {
            node.text.as_ref().is_some_and(|text| !text.is_empty())
                || node.items.iter().chain(node.fields.values()).any(|it| Self::of(it).is_given())
        })
    }

    /// The same, as if it had not been given.
    pub fn unset(&self) -> Self {
        Self { given: None, ..*self }
    }

    pub fn fault(&self, problem: impl Display) -> Error {
        Error::Value { place: self.place().into(), problem: problem.to_string() }
    }

    pub fn text(&self) -> &'a str {
        self.node().and_then(|node| node.text.as_deref()).unwrap_or_default()
    }

    pub fn some_text(&self) -> Option<&'a str> {
        Some(self.text()).filter(|text| !text.is_empty())
    }

    pub fn items(&self) -> impl Iterator<Item = Self> + use<'a> {
        self.given.into_iter().flat_map(|node| &node.items).map(Self::of)
    }

    pub fn entries(&self) -> impl Iterator<Item = (&'a str, Self)> + use<'a> {
        let fields = self.given.into_iter().flat_map(|node| &node.fields);
        fields.map(|(key, node)| (key.as_str(), Self::of(node)))
    }

    /// The entries of a list, or of a text with commas, without the blanks that templates leave.
    pub fn names(&self) -> Vec<&'a str> {
        let names = self.text().split(',').chain(self.items().map(|item| item.text()));
        names.map(str::trim).filter(|name| !name.is_empty()).collect()
    }

    pub fn parse<T, E: Display>(
        &self,
        parse: impl FnOnce(&'a str) -> Result<T, E>,
    ) -> Result<Option<T>, Error> {
        let refuse = |error| self.fault(format!("{:?} is not valid: {error}", self.text()));
        self.some_text().map(parse).transpose().map_err(refuse)
    }

    pub fn flag_or(&self, default: bool) -> Result<bool, Error> {
        let flag = self.parse(|text| match text.to_lowercase().as_str() {
            "true" | "yes" | "y" | "on" | "t" | "1" => Ok(true),
            "false" | "no" | "n" | "off" | "f" | "0" => Ok(false),
            _ => Err("expected true or false"),
        });
        Ok(flag?.unwrap_or(default))
    }

    pub fn flag(&self) -> Result<bool, Error> {
        self.flag_or(false)
    }

    pub fn integer<T>(&self, range: RangeInclusive<T>) -> Result<Option<T>, Error>
    where
        T: TryFrom<i64> + PartialOrd + Display,
    {
        self.parse(|text| {
            let number = integer(text).and_then(|number| T::try_from(number).ok());
            number.filter(|number| range.contains(number)).ok_or_else(|| {
                format!("expected a whole number from {} to {}", range.start(), range.end())
            })
        })
    }

    /// A number from 0 to `most`.
    pub fn fraction(&self, most: f64) -> Result<Option<f64>, Error> {
        self.parse(|text| {
            let text = text.strip_suffix('%').filter(|_| most == 100.0).unwrap_or(text);
            let number = text.parse().ok().filter(|number| (0.0..=most).contains(number));
            number.ok_or_else(|| format!("expected a number from 0 to {most}"))
        })
    }

    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<Option<T>, Error> {
        self.parse(|text| choose(text, choices))
    }

    /// An object's `namespace` and `name`, or a text `namespace/name`.
    pub fn key(&self) -> Result<Option<Key>, Error> {
        let (namespace, name) = match self.some_text().map(|text| (text, text.split_once('/'))) {
            Some((_, Some(("", name))) | (name, None)) => ("default", name),
            Some((_, Some(both))) => both,
            None => (self.at("namespace").text().trim(), self.at("name").text().trim()),
        };
        match (namespace, name) {
            ("", "") => Ok(None),
            ("", _) | (_, "") => Err(self.fault("needs both a namespace and a name")),
            _ if is_name(namespace) && is_name(name) => Ok(Some(Key::new(namespace, name))),
            _ => Err(self.fault(format!("no object can be called {namespace:?}/{name:?}"))),
        }
    }

    /// All of it, as the part of an HTTPProxy that `schema` describes.
    pub fn decode<T: DeserializeOwned>(&self, schema: &Value) -> Result<T, Error> {
        T::deserialize(self.json(schema)?).map_err(|error| self.fault(error))
    }

    fn json(&self, schema: &Value) -> Result<Value, Error> {
        Ok(match schema["type"].as_str() {
            Some("object") => {
                let mut fields = Map::new();
                for (key, field) in self.entries() {
                    let schema = schema["properties"].get(key);
                    fields.insert(key.into(), field.json(schema.unwrap_or(&Value::Null))?);
                }
                fields.into()
            }
            Some("array") => {
                self.items().map(|item| item.json(&schema["items"])).collect::<Result<_, _>>()?
            }
            Some("boolean") => self.flag()?.into(),
            Some("integer") => self.integer(0..=u32::MAX)?.unwrap_or_default().into(),
            _ => self.text().into(),
        })
    }
}

/// The value that goes with `text`, or what to write instead.
pub fn choose<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let names = || choices.iter().map(|(name, _)| *name);
    choices.iter().find(|(name, _)| *name == text).map(|(_, value)| *value).ok_or_else(|| {
        let all = names().collect::<Vec<_>>().join(", ");
        format!("expected one of {all}{}", suggestion(nearest(text, names())))
    })
}

pub fn is_name(name: &str) -> bool {
    let allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.');
    name.len() <= 253 && name.bytes().all(allowed) && name.starts_with(char::is_alphanumeric)
}

/// As Go's YAML reads one. Helm writes a large integer as a float, such as `1.048576e+06`.
fn integer(text: &str) -> Option<i64> {
    let text = text.replace('_', "").to_lowercase();
    let (radix, digits) = match text.as_bytes() {
        [b'0', b'x', ..] => (16, &text[2..]),
        [b'0', b'o', ..] => (8, &text[2..]),
        [b'0', b'b', ..] => (2, &text[2..]),
        [b'0', ..] => (8, &text[..]),
        _ => (10, &text[..]),
    };
    let whole = || text.parse().ok().filter(|float: &f64| float.fract() == 0.0);
    i64::from_str_radix(digits, radix).ok().or_else(|| whole().map(|float| float as i64))
}
