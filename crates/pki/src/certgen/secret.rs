//! The certificates as Kubernetes Secrets.

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{Certificates, Error, File};

/// Where the CA's certificate goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// In a Secret of its own, `cacert`.
    Legacy,
    /// Beside each pair as `ca.crt`, the way cert-manager stores it.
    Compact,
}

/// One Secret.
pub struct Secret<'a> {
    /// Its namespace.
    pub namespace: &'a str,
    /// Its name.
    pub name: String,
    /// Its `type`.
    pub kind: &'static str,
    /// Its keys and their values.
    pub data: Vec<(&'static str, &'a str)>,
}

impl Certificates {
    /// The Secrets `contourcert`, `envoycert` and, in the legacy format, `cacert`, each with
    /// `suffix` after its name.
    pub fn secrets(&self, format: Format, suffix: &str) -> Result<Vec<Secret<'_>>, Error> {
        let secret = |stem: &str, kind, data| {
            let name = format!("{stem}{suffix}");
            isoline_vet::host(&name).map_err(|_| Error::SecretName(name.clone()))?;
            Ok(Secret { namespace: &self.namespace, name, kind, data })
        };
        let mut secrets = Vec::new();
        for (stem, pair) in [("contourcert", &self.contour), ("envoycert", &self.envoy)] {
            let mut data = vec![("tls.crt", &*pair.certificate), ("tls.key", &*pair.key)];
            data.extend((format == Format::Compact).then_some(("ca.crt", &*self.ca)));
            secrets.push(secret(stem, "kubernetes.io/tls", data));
        }
        if format == Format::Legacy {
            secrets.push(secret("cacert", "Opaque", vec![("cacert.pem", &*self.ca)]));
        }
        secrets.into_iter().collect()
    }
}

impl Secret<'_> {
    /// The label on every Secret.
    pub const LABEL: (&'static str, &'static str) = ("app", "contour");

    /// The Secret's manifest, as `NAME.yaml`.
    pub fn yaml_file(&self) -> File {
        let Self { namespace, name, kind, data } = self;
        let (label, value) = Self::LABEL;
        // Names are DNS names and need no escapes. The quotes keep a namespace `123` a string.
        let mut content = format!(
            "apiVersion: v1\nkind: Secret\nmetadata:\n  name: {name}\n  namespace: \"{namespace}\"\n  \
             labels:\n    {label}: {value}\ntype: {kind}\ndata:\n"
        );
        for (key, pem) in data {
            content += &format!("  {key}: {}\n", BASE64_STANDARD.encode(pem));
        }
        File { name: format!("{name}.yaml"), content }
    }
}
