//! Gathers what was given, with Contour's precedence.

mod file;
mod flag_table;
mod flags;
mod node;
#[cfg(test)]
mod reference;
mod setting;
mod yaml;

use std::path::PathBuf;

use isoline_base::Key;
use isoline_kube::Access;
use serde_json::Value;

pub use self::file::FILE_SCHEMA;
use self::flag_table::{Flag, NAMESPACE};
pub use self::flags::{Flags, switch};
use self::node::Node;
pub(crate) use self::setting::{Setting, choose};
use self::yaml::Origin;
use crate::spec::SCHEMA;
use crate::{Config, Error, resolve};

/// Where a ContourConfiguration's defaults are not those of the flags.
const OBJECT_DEFAULTS: [(&str, &str); 2] =
    [("xdsServer.address", "0.0.0.0"), ("envoy.service.namespace", NAMESPACE)];

/// The settings as they were written, not yet checked.
pub struct Given {
    values: Node,
    defaults: Node,
    /// The one that this process runs in.
    pub(crate) namespace: String,
    pub(crate) from: Vec<PathBuf>,
    pub(crate) warnings: Vec<String>,
}

impl Flags {
    /// The ContourConfiguration that [`Given::with_object`] needs, and how to reach it, if the
    /// flags name one.
    pub fn object(&self) -> Result<Option<(Key, Access)>, Error> {
        let Some(name) = &self.config_name else { return Ok(None) };
        let key = Key::new(self.namespace.as_str(), name.as_str());
        if !setting::is_name(name) || !setting::is_name(&self.namespace) {
            let problem = format!("no object can be called {:?}", key.to_string());
            return Err(Error::Value { place: "--contour-config-name".into(), problem });
        }
        Ok(Some((key, resolve::access(&Given::with_file(self)?.root())?)))
    }
}

impl Config {
    /// What a configuration file gives, with no flag beside it.
    pub fn of_file(path: impl Into<PathBuf>) -> Result<Self, Error> {
        Given::with_file(&Flags::of_file(path.into()))?.resolve()
    }
}

impl Given {
    /// The flags, over the configuration file if they name one.
    pub fn with_file(flags: &Flags) -> Result<Self, Error> {
        let mut given = Self::new(flags);
        // Not among the defaults, since an empty value in the file stands for Envoy's own.
        given.values.insert("envoy.timeouts.connectionIdleTimeout", Node::text("", "60s"));
        if let Some(path) = &flags.config_path {
            file::read(path, &mut given.values)?;
        }
        for (flag, place, value) in &flags.values {
            for path in flag.settings {
                // In Contour, the file's `metrics` alone overrides the flags.
                let kept = given.root().at(path);
                if !path.contains("metrics.") || !kept.is_given() || kept.text() == "0" {
                    given.values.insert(path, Node::text(place, value));
                } else if flag.settings.len() == 1 && kept.text() != value {
                    given.warnings.push(format!("{place} is overridden by {}", kept.place()));
                }
            }
        }
        Ok(given)
    }

    /// A ContourConfiguration as the API server sends it, and the flags that it leaves in effect.
    pub fn with_object(flags: &Flags, key: &Key, json: &[u8]) -> Result<Self, Error> {
        let name = format!("ContourConfiguration {key}");
        let object: Value = serde_json::from_slice(json)
            .map_err(|error| Error::Syntax { place: name.clone(), problem: error.to_string() })?;
        let mut given = Self::new(flags);
        let spec = object["spec"].to_string();
        given.values = yaml::read(spec.as_bytes(), &SCHEMA, Origin::Object(&name))?;
        for flag in Flag::all().filter(|flag| flag.yields_to_object()) {
            for path in flag.settings {
                let other = OBJECT_DEFAULTS.iter().find(|(other, _)| other == path);
                let default = other.map_or(flag.default, |(_, default)| default);
                given.defaults.insert(path, Node::text(format!("{name}: spec.{path}"), default));
            }
        }
        for (flag, place, value) in &flags.values {
            for path in flag.settings {
                let kept = given.root().at(path);
                if !flag.yields_to_object() {
                    given.values.insert(path, Node::text(place, value));
                } else if kept.names().join(",") != *value {
                    given.warnings.push(format!("{place} is overridden by {}", kept.place()));
                }
            }
        }
        Ok(given)
    }

    /// Checks every setting.
    pub fn resolve(&self) -> Result<Config, Error> {
        resolve::config(self)
    }

    fn new(flags: &Flags) -> Self {
        let mut defaults = Node::default();
        for flag in Flag::all() {
            let default = if flag.default == NAMESPACE { &flags.namespace } else { flag.default };
            for path in flag.settings {
                defaults.insert(path, Node::text(format!("--{}", flag.name), default));
            }
        }
        let (namespace, from) = (flags.namespace.clone(), flags.from.clone());
        Self { values: Node::default(), defaults, namespace, from, warnings: Vec::new() }
    }

    pub(crate) fn root(&self) -> Setting<'_> {
        Setting::root(&self.values, &self.defaults)
    }
}
