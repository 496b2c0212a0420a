//! The crate under test, with a stand-in for the compiler.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use isoline_api::{Event, Record, Sink};
use isoline_base::{Key, ObjectRef};
use isoline_kube::{Access, Cluster, Election, Error, Handle, Options};
use isoline_lab::{Result, ensure, eventually};
use isoline_model::{Diagnostic, Reason, Report, Topic, Verdict};
use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

/// Each test has a process of its own.
static LOG: LazyLock<Arc<Log>> = LazyLock::new(|| {
    let log = Arc::<Log>::default();
    tracing_subscriber::fmt().with_max_level(tracing::Level::WARN).with_writer(log.clone()).init();
    log
});

#[derive(Default)]
struct Log(Mutex<Vec<u8>>);

impl io::Write for &Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        eprint!("{}", String::from_utf8_lossy(bytes));
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Finds the same fault in every route.
struct Pipeline {
    handle: Handle,
    events: Mutex<Vec<String>>,
}

impl Sink for Pipeline {
    fn send(&self, events: Vec<Event>) {
        for event in events {
            self.events.lock().push(match &event {
                Event::Apply(key, record) => format!("Apply {} {key}", record.kind()),
                Event::Delete(object) => format!("Delete {object}"),
                Event::Fetched(key, _) => format!("Fetched {key}"),
                Event::Synced => "Synced".into(),
            });
            let Event::Apply(key, record) = event else { continue };
            let revision = match &record {
                Record::HttpProxy(proxy) => proxy.revision,
                Record::Ingress(ingress) => ingress.revision,
                _ => continue,
            };
            let fault = Diagnostic::new(Topic::SpecError, Reason::NothingDefined, "no routes");
            let verdict = Some(Verdict { revision, diagnostics: [fault].into(), conditions: None });
            self.handle
                .report(vec![Report { object: ObjectRef::new(record.kind(), key), verdict }]);
        }
    }
}

pub struct Replica {
    pipeline: Arc<Pipeline>,
    registry: Registry,
    log: Arc<Log>,
    shutdown: CancellationToken,
    task: JoinHandle<Result<(), Error>>,
}

impl Replica {
    pub async fn start(kubeconfig: PathBuf, identity: &str) -> Result<Self> {
        let log = LOG.clone();
        let election = Election {
            lease: Key::new("projectcontour", "leader-elect"),
            lease_duration: Duration::from_secs(60),
            renew_deadline: Duration::from_secs(40),
            retry_period: Duration::from_millis(500),
            identity: identity.into(),
        };
        let options = Options {
            access: Access::Kubeconfig(kubeconfig),
            watch_namespaces: Vec::new(),
            qps: None,
            burst: None,
            election: Some(election),
            envoy_service: Key::new("projectcontour", "envoy"),
            status_addresses: Vec::new(),
            gateway: None,
        };
        let mut registry = Registry::default();
        let cluster = Cluster::connect(options, &mut registry).await?;
        let pipeline = Arc::new(Pipeline { handle: cluster.handle(), events: Mutex::default() });
        let shutdown = CancellationToken::new();
        let task = tokio::spawn(cluster.run(pipeline.clone(), shutdown.clone()));
        Ok(Self { pipeline, registry, log, shutdown, task })
    }

    pub fn fetch(&self, name: &str) {
        self.pipeline.handle.fetch(vec![Key::new("default", name)]);
    }

    /// How many events so far begin with `text`.
    pub fn count(&self, text: &str) -> usize {
        self.pipeline.events.lock().iter().filter(|event| event.starts_with(text)).count()
    }

    pub async fn hears(&self, event: &str) -> Result<()> {
        eventually(event, async || {
            ensure!(self.count(event) > 0, "heard {:?}", self.pipeline.events.lock());
            Ok(())
        })
        .await
    }

    pub fn metrics(&self) -> String {
        let mut page = String::new();
        let encoded = prometheus_client::encoding::text::encode(&mut page, &self.registry);
        encoded.map_or_else(|error| error.to_string(), |()| page)
    }

    /// How many lists of HTTPProxies have been completed. Finding their CRD absent counts as one.
    pub fn proxy_lists(&self) -> Option<u64> {
        let series = r#"isoline_kube_lists_total{kind="HTTPProxy"} "#;
        self.metrics().lines().find_map(|line| line.strip_prefix(series)?.parse().ok())
    }

    pub async fn shows(&self, metric: &str) -> Result<()> {
        eventually(metric, async || {
            ensure!(self.metrics().contains(metric), "{}", self.metrics());
            Ok(())
        })
        .await
    }

    /// The process's warnings and errors.
    pub fn complaints(&self) -> Vec<String> {
        String::from_utf8_lossy(&self.log.0.lock()).lines().map(String::from).collect()
    }

    pub async fn stop(self) -> Result<()> {
        self.shutdown.cancel();
        Ok(self.task.await??)
    }
}
