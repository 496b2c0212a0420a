//! A container's environment, and the downward API.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use anyhow::{Context, Result, bail};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::mirror::Mirror;
use super::network::NODE_ADDRESS;
use super::{Shared, items, text};
use crate::cluster::ADVERTISED;
use crate::volume::Files;

pub(super) type Variables = BTreeMap<String, String>;

/// What a pod's variables and files are made from.
#[derive(Clone, Copy)]
pub(super) struct Sources<'a> {
    pub node: &'a Shared,
    pub pod: &'a Value,
    pub address: Ipv4Addr,
}

impl Sources<'_> {
    pub fn variables(&self, container: &Value) -> Result<Variables> {
        let given = [
            ("HOME", "/root"),
            ("HOSTNAME", text(&self.pod["metadata"]["name"])),
            ("KUBERNETES_SERVICE_HOST", &ADVERTISED.ip().to_string()),
            ("KUBERNETES_SERVICE_PORT", &ADVERTISED.port().to_string()),
            ("PATH", "/image:/usr/sbin:/usr/bin:/sbin:/bin"),
        ];
        let mut variables: Variables = given.map(|(k, v)| (k.to_owned(), v.to_owned())).into();
        for source in items(&container["envFrom"]) {
            let data = match source.get("secretRef") {
                Some(reference) => self.secret(reference)?,
                None => self.config_map(&source["configMapRef"])?,
            };
            for (key, bytes) in data {
                variables.insert(text(&source["prefix"]).to_owned() + &key, bytes.try_into()?);
            }
        }
        for variable in items(&container["env"]) {
            let name = text(&variable["name"]);
            let value = match variable.get("valueFrom") {
                Some(from) => self.value(from, container).with_context(|| format!("${name}"))?,
                None => Some(expand(text(&variable["value"]), &variables)),
            };
            variables.extend(value.map(|value| (name.to_owned(), value)));
        }
        Ok(variables)
    }

    /// None if an optional key is absent.
    pub fn value(&self, from: &Value, container: &Value) -> Result<Option<String>> {
        let (reference, mut data) = if let Some(reference) = from.get("fieldRef") {
            return self.field(text(&reference["fieldPath"])).map(Some);
        } else if let Some(reference) = from.get("resourceFieldRef") {
            return self.resource(reference, container).map(Some);
        } else if let Some(reference) = from.get("secretKeyRef") {
            (reference, self.secret(reference)?)
        } else {
            (&from["configMapKeyRef"], self.config_map(&from["configMapKeyRef"])?)
        };
        match data.remove(text(&reference["key"])) {
            Some(bytes) => Ok(Some(bytes.try_into()?)),
            None if reference["optional"] == true => Ok(None),
            None => bail!("{} has no key {}", reference["name"], reference["key"]),
        }
    }

    pub fn secret(&self, reference: &Value) -> Result<Files> {
        self.data("Secret", &self.node.secrets, reference, "data")
    }

    pub fn config_map(&self, reference: &Value) -> Result<Files> {
        self.data("ConfigMap", &self.node.config_maps, reference, "binaryData")
    }

    fn data(&self, kind: &str, mirror: &Mirror, reference: &Value, encoded: &str) -> Result<Files> {
        let name = text(reference.get("secretName").unwrap_or(&reference["name"]));
        let id = format!("{}/{name}", text(&self.pod["metadata"]["namespace"]));
        let object = match mirror.get(&id) {
            Some(object) => object,
            None if reference["optional"] == true => return Ok(Files::new()),
            None => bail!("there is no {kind} {id}"),
        };
        let mut files = Files::new();
        for field in ["data", "binaryData"] {
            for (key, value) in object[field].as_object().into_iter().flatten() {
                let value = text(value);
                let bytes =
                    if field == encoded { BASE64_STANDARD.decode(value)? } else { value.into() };
                files.insert(key.clone(), bytes);
            }
        }
        Ok(files)
    }

    fn field(&self, path: &str) -> Result<String> {
        let (path, key) = path.trim_end_matches("']").split_once("['").unwrap_or((path, ""));
        let (part, name) = path.split_once('.').context("not a field")?;
        Ok(match (name, &self.pod[part][name]) {
            ("podIP" | "podIPs", _) => self.address.to_string(),
            ("hostIP" | "hostIPs", _) => NODE_ADDRESS.to_string(),
            (_, map) if !key.is_empty() => text(&map[key]).into(),
            (_, Value::Object(map)) => map
                .iter()
                .map(|(key, value)| format!("{key}={value}"))
                .collect::<Vec<_>>()
                .join("\n"),
            (_, value) => text(value).into(),
        })
    }

    fn resource(&self, reference: &Value, own: &Value) -> Result<String> {
        let mut containers = items(&self.pod["spec"]["containers"]).iter();
        let container = containers.find(|it| it["name"] == reference["containerName"]);
        let (bound, name) =
            text(&reference["resource"]).split_once('.').context("not a resource")?;
        // Where a limit is unset, a kubelet gives the node's size. This is a small node's.
        let unset = match (bound, name) {
            ("requests", _) => "0",
            (_, "cpu") => "1",
            _ => "4Gi",
        };
        let amount = container.unwrap_or(own)["resources"][bound][name].as_str().unwrap_or(unset);
        let divisor = reference["divisor"].as_str().filter(|it| *it != "0").unwrap_or("1");
        Ok((thousandths(amount)? / thousandths(divisor)?).ceil().to_string())
    }
}

fn thousandths(quantity: &str) -> Result<f64> {
    let number = quantity.trim_end_matches(char::is_alphabetic);
    let unit = &quantity[number.len()..];
    let power = ["", "K", "M", "G", "T"].iter().zip(0..).find_map(|(prefix, power)| {
        unit.trim_end_matches('i').eq_ignore_ascii_case(prefix).then_some(power)
    });
    let base: f64 = if unit.ends_with('i') { 1024.0 } else { 1000.0 };
    let factor = if unit == "m" { 1.0 } else { 1000.0 * base.powi(power.context("unknown unit")?) };
    Ok(number.parse::<f64>()? * factor)
}

/// Replaces `$(NAME)` where the variable exists, and `$$` with `$`.
pub(super) fn expand(mut input: &str, variables: &Variables) -> String {
    let mut output = String::new();
    while let Some((before, after)) = input.split_once('$') {
        output += before;
        let reference = after.strip_prefix('(').and_then(|rest| rest.split_once(')'));
        let known = reference.and_then(|(name, rest)| Some((variables.get(name)?.as_str(), rest)));
        let (replacement, rest) = known.unwrap_or(("$", after.strip_prefix('$').unwrap_or(after)));
        output += replacement;
        input = rest;
    }
    output + input
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_and_unescaped_references_expand() {
        let variables = Variables::from([("A".into(), "$(A)1".into())]);
        assert_eq!(expand("x$(A)-$(B)-$$(A)-$A-$(A-$", &variables), "x$(A)1-$(B)-$(A)-$A-$(A-$");
    }

    #[test]
    fn quantities_keep_their_units_apart() {
        let amounts = ["250m", "2", "1k", "1M", "1Mi"].map(|it| thousandths(it).unwrap());
        assert_eq!(amounts, [250.0, 2e3, 1e6, 1e9, 1_048_576e3]);
    }
}
