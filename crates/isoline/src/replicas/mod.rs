//! Finds running replicas, and reads their debug pages.
//!
//! The debug port listens on loopback, so a pod is reached through the API server's port-forward.

mod client;
mod pod;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use http::uri::{Authority, Uri};
use isoline_base::{Key, Str};
use isoline_kube::{PodError, Pods};
use serde_json::Value;
use tokio::time::timeout;

pub use self::client::{Replica, RequestError};

/// The pods of Isoline's chart and of Contour's, and those of Contour's plain manifests.
const SELECTORS: [&str; 2] = [
    "app.kubernetes.io/name in (isoline,contour),\
     app.kubernetes.io/component in (control-plane,contour)",
    "app=contour",
];
const DEFAULT_TIMEOUT: u64 = 10;

/// Which replicas are meant, and how they are reached.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "replicas")]
#[command(next_help_heading = "Which replicas")]
pub struct Flags {
    /// Only this one: NAMESPACE/POD, or its debug port's URL. May be repeated.
    #[arg(long, value_name = "POD|URL")]
    pub replica: Vec<Target>,

    /// The cluster to ask [default: $KUBECONFIG or ~/.kube/config]
    #[arg(long, value_name = "PATH")]
    pub kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context [default: its current one]
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,

    /// Where to look for them [default: everywhere]
    #[arg(short, long, value_name = "NAME")]
    pub namespace: Option<String>,

    /// Their pods' labels [default: those of Isoline's and Contour's manifests]
    #[arg(short = 'l', long, value_name = "LABELS", conflicts_with = "replica")]
    pub selector: Option<String>,

    /// Their debug port [default: what each pod's arguments say, or 6060]
    #[arg(long, value_name = "PORT")]
    pub debug_port: Option<u16>,

    /// How long to wait for each answer.
    #[arg(long, value_name = "SECONDS", default_value_t = DEFAULT_TIMEOUT,
        value_parser = clap::value_parser!(u64).range(1..=3600))]
    pub timeout: u64,
}

/// One replica, as a person names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// Its debug port, reached directly.
    Address(Authority),
    /// Its pod. Without a namespace, that of `--namespace` or of the context.
    Pod(Option<Str>, Str),
}

impl FromStr for Target {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected NAMESPACE/POD, or a URL such as http://127.0.0.1:6060";
        if text.contains(':') {
            let uri: Uri = text.parse().map_err(|_| EXPECTED)?;
            let is_bare =
                matches!(uri.scheme_str(), None | Some("http")) && matches!(uri.path(), "" | "/");
            let authority = uri.authority().filter(|it| is_bare && !it.as_str().contains('@'));
            return authority.cloned().map(Self::Address).ok_or(EXPECTED);
        }
        let is_name = |name: &str| {
            let allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.');
            name.starts_with(|first: char| first.is_ascii_alphanumeric())
                && name.bytes().all(allowed)
        };
        match text.split_once('/') {
            None if is_name(text) => Ok(Self::Pod(None, text.into())),
            Some((namespace, name)) if is_name(namespace) && is_name(name) => {
                Ok(Self::Pod(Some(namespace.into()), name.into()))
            }
            _ => Err(EXPECTED),
        }
    }
}

/// Why no replica was found.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "{0}; name a working one with --kubeconfig, or a replica on this machine with \
         --replica http://127.0.0.1:6060"
    )]
    Access(#[source] PodError),
    #[error("{0}; name the replicas' namespace with --namespace")]
    Everywhere(#[source] PodError),
    #[error(transparent)]
    Pods(#[from] PodError),
    #[error("the API server did not answer within {0} s")]
    Silent(u64),
    #[error(
        "no pod of Isoline was found in {0}; give their labels with --selector, or name one with \
         --replica"
    )]
    NoneFound(String),
}

impl Flags {
    /// The replicas that are named, or else all that the cluster has. There is at least one.
    pub async fn find(&self) -> Result<Vec<Replica>, Error> {
        if self.replica.is_empty() {
            let pods = self.connect().await?;
            return self.in_time(self.discover(&pods)).await;
        }
        let (mut found, mut cluster) = (Vec::<Replica>::new(), None);
        for target in &self.replica {
            let replica = match target {
                Target::Address(address) => Replica::at(address.clone(), self.patience()),
                Target::Pod(namespace, name) => {
                    let pods = match &cluster {
                        Some(pods) => pods,
                        None => &*cluster.insert(self.connect().await?),
                    };
                    self.in_time(self.named(pods, namespace.clone(), name.clone())).await?
                }
            };
            if found.iter().all(|other| other.name != replica.name) {
                found.push(replica);
            }
        }
        Ok(found)
    }

    /// No deadline, since a credential plugin may ask its user to log in.
    async fn connect(&self) -> Result<Pods, Error> {
        Pods::connect(self.kubeconfig.clone(), self.context.clone()).await.map_err(Error::Access)
    }

    async fn named(&self, pods: &Pods, own: Option<Str>, name: Str) -> Result<Replica, Error> {
        let namespace = own.or_else(|| self.namespace.as_deref().map(Str::new));
        let key = Key::new(namespace.unwrap_or_else(|| pods.default_namespace()), name);
        let pod = pods.get(&key).await?;
        Ok(self.replica_in(pods, key, &pod))
    }

    async fn discover(&self, pods: &Pods) -> Result<Vec<Replica>, Error> {
        let namespace = self.namespace.as_deref().map(Str::new);
        let found = match self.list(pods, namespace.clone()).await {
            Err(refusal @ PodError::Forbidden(_)) if namespace.is_none() => {
                let own = self.list(pods, Some(pods.default_namespace())).await;
                own.ok().filter(|found| !found.is_empty()).ok_or(Error::Everywhere(refusal))?
            }
            outcome => outcome?,
        };
        if found.is_empty() {
            let place = namespace.map_or("any namespace".into(), |it| format!("namespace {it}"));
            return Err(Error::NoneFound(place));
        }
        Ok(found.into_iter().map(|(key, pod)| self.replica_in(pods, key, &pod)).collect())
    }

    async fn list(
        &self,
        pods: &Pods,
        namespace: Option<Str>,
    ) -> Result<BTreeMap<Key, Value>, PodError> {
        let mut found = BTreeMap::new();
        for selector in self.selector.as_deref().map_or(SELECTORS.into(), |own| vec![own]) {
            let listed = pods.list(namespace.clone(), selector).await?.into_iter();
            found.extend(listed.filter(pod::is_replica).map(|pod| (pod::key(&pod), pod)));
        }
        Ok(found)
    }

    fn replica_in(&self, pods: &Pods, key: Key, pod: &Value) -> Replica {
        let port = self.debug_port.unwrap_or_else(|| pod::debug_port(pod));
        Replica::in_pod(pods.clone(), key, port, pod::state(pod), self.patience())
    }

    async fn in_time<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        timeout(self.patience(), work).await.unwrap_or(Err(Error::Silent(self.timeout)))
    }

    fn patience(&self) -> Duration {
        Duration::from_secs(self.timeout)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replica_is_named_by_its_pod_or_by_a_plain_url() {
        let address = Ok(Target::Address(Authority::from_static("127.0.0.1:6060")));
        for text in ["http://127.0.0.1:6060", "http://127.0.0.1:6060/", "127.0.0.1:6060"] {
            assert_eq!(text.parse(), address);
        }
        assert_eq!("a/b-1".parse(), Ok(Target::Pod(Some("a".into()), "b-1".into())));
        assert_eq!("b-1".parse(), Ok(Target::Pod(None, "b-1".into())));
        for text in ["", "a/", "a/b/c", "a/..", "https://a:1", "http://a:1/b", "http://u:p@a:1"] {
            assert!(text.parse::<Target>().is_err(), "{text}");
        }
    }
}
