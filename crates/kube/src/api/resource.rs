//! Where objects are found on the API server.

use std::fmt::{self, Write};

use isoline_base::{Kind, Str};

/// The objects of one type, in one namespace or in all. Displays as a role would name them.
#[derive(Clone)]
pub(crate) struct Resource {
    pub(crate) group_version: &'static str,
    /// Every version that a CRD may serve in its place, the best first.
    versions: &'static [&'static str],
    pub(crate) plural: &'static str,
    subresource: &'static str,
    namespace: Option<Str>,
}

impl Resource {
    /// In its best version. A cluster-scoped kind ignores `namespace`.
    pub(crate) fn of(kind: Kind, namespace: Option<Str>) -> Self {
        let namespace = namespace.filter(|_| !kind.is_cluster_scoped());
        let best =
            Self::new(isoline_api::group_version(kind), isoline_api::plural(kind), namespace);
        Self { versions: isoline_api::group_versions(kind), ..best }
    }

    /// Such as `("apps/v1", "deployments", None)`.
    pub(crate) fn new(
        group_version: &'static str,
        plural: &'static str,
        namespace: Option<Str>,
    ) -> Self {
        Self { group_version, versions: &[], plural, subresource: "", namespace }
    }

    pub(crate) fn leases(namespace: Str) -> Self {
        Self::new("coordination.k8s.io/v1", "leases", Some(namespace))
    }

    pub(crate) fn nodes() -> Self {
        Self::new("v1", "nodes", None)
    }

    /// The same objects in each version that a cluster may serve, the best first.
    pub(crate) fn versions(&self) -> Vec<Self> {
        match self.versions {
            [] => vec![self.clone()],
            all => all.iter().map(|version| self.at(version)).collect(),
        }
    }

    /// Those that are better than this one.
    pub(crate) fn better_versions(&self) -> Vec<Self> {
        let better = self.versions.iter().take_while(|version| **version != self.group_version);
        better.map(|version| self.at(version)).collect()
    }

    pub(super) fn at(&self, group_version: &'static str) -> Self {
        Self { group_version, ..self.clone() }
    }

    /// The media type to ask for in a list, or in a watch. Of some kinds only the metadata is wanted.
    pub(crate) fn media_type(&self, watching: bool) -> &'static str {
        match (matches!(self.plural, "nodes" | "namespaces"), watching) {
            (true, false) => "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1",
            (true, true) => "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1",
            (false, _) => super::JSON,
        }
    }

    /// The `status` subresource of the same objects.
    pub(crate) fn status(&self) -> Self {
        Self { subresource: "/status", ..self.clone() }
    }

    /// Whether a CRD defines it, so that a cluster may lack it.
    pub(crate) fn is_custom(&self) -> bool {
        matches!(
            self.group(),
            Some("projectcontour.io" | "gateway.networking.k8s.io" | "isoline.internal")
        )
    }

    /// The path of the document that lists the resources of its group and version.
    pub(crate) fn discovery(&self) -> String {
        let root = if self.group().is_some() { "apis" } else { "api" };
        format!("/{root}/{}", self.group_version)
    }

    pub(crate) fn collection(&self) -> String {
        match &self.namespace {
            Some(name) => {
                format!("{}/namespaces/{}/{}", self.discovery(), escape(name), self.plural)
            }
            None => format!("{}/{}", self.discovery(), self.plural),
        }
    }

    pub(crate) fn object(&self, name: &str) -> String {
        format!("{}/{}{}", self.collection(), escape(name), self.subresource)
    }

    fn group(&self) -> Option<&'static str> {
        self.group_version.split_once('/').map(|(group, _)| group)
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.plural, self.subresource)?;
        if let Some(group) = self.group() {
            write!(f, " ({group})")?;
        }
        match &self.namespace {
            Some(namespace) => write!(f, " in namespace {namespace}"),
            None if matches!(self.plural, "gatewayclasses" | "namespaces") => Ok(()),
            None => f.write_str(" in all namespaces"),
        }
    }
}

/// Percent-encodes `text` for a path segment or a query value.
pub(crate) fn escape(text: &str) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        text.bytes().try_for_each(|byte| {
            if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
                f.write_char(byte.into())
            } else {
                write!(f, "%{byte:02X}")
            }
        })
    })
}
