//! A small API server in memory, and a link to it whose faults a test scripts.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::{self, StreamExt};
use http::{Request, Response};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout_at};

use crate::api::{Chunks, Fault, Transport};

/// A page holds a third of its list, so that even a few objects make several.
const SMALLEST_PAGE: usize = 3;

#[derive(Clone, Default)]
pub struct Server(Arc<watch::Sender<Store>>);

#[derive(Default)]
pub struct Store {
    version: u64,
    /// By `plural/namespace/name`.
    objects: BTreeMap<String, Value>,
    history: Vec<(u64, String, Value)>,
    /// A watch from before this version gets 410.
    oldest: u64,
    /// Raising it breaks every open watch.
    epoch: u64,
    /// Watches of earlier epochs hang in silence.
    silent: bool,
    /// Watches deliver nothing for now.
    lagging: bool,
}

impl Store {
    fn record(&mut self, id: &str, change: &str, mut object: Value) -> Value {
        self.version += 1;
        object["metadata"]["resourceVersion"] = json!(self.version.to_string());
        self.history.push((self.version, id.into(), json!({"type": change, "object": object})));
        object
    }
}

impl Server {
    /// Creates or replaces the object `plural/namespace/name` by merging `patch` into it.
    pub fn put(&self, id: &str, patch: Value) {
        self.0.send_modify(|store| {
            let [_, namespace, name] = id.split('/').collect::<Vec<_>>()[..] else {
                panic!("{id}")
            };
            let uid = store.version.to_string();
            let metadata =
                json!({"namespace": namespace, "name": name, "uid": uid, "generation": 1});
            let new = json!({
                "apiVersion": "v1", "kind": "Any", "metadata": metadata, "spec": {},
                "addressType": "IPv4",
            });
            let mut object = store.objects.remove(id).unwrap_or(new);
            merge(&mut object, patch);
            let object = store.record(id, "MODIFIED", object);
            store.objects.insert(id.into(), object);
        });
    }

    pub fn delete(&self, id: &str) {
        self.0.send_modify(|store| {
            let object = store.objects.remove(id).unwrap();
            store.record(id, "DELETED", object);
        });
    }

    pub fn get(&self, id: &str) -> Value {
        self.0.borrow().objects.get(id).cloned().unwrap_or_default()
    }

    /// Sends any event to the watches of `id`.
    pub fn emit(&self, id: &str, event: Value) {
        self.0.send_modify(|store| {
            store.version += 1;
            store.history.push((store.version, id.into(), event));
        });
    }

    /// Breaks every watch, and forgets the history, as a restart does.
    pub fn restart(&self) {
        self.0.send_modify(|store| {
            store.version += 1;
            (store.oldest, store.epoch) = (store.version, store.epoch + 1);
        });
    }

    /// Breaks every watch, and goes back to an empty cluster.
    pub fn restore_empty_backup(&self) {
        self.0.send_modify(|store| *store = Store { epoch: store.epoch + 1, ..Store::default() });
    }

    pub fn cut_watches(&self, silent: bool) {
        self.0.send_modify(|store| (store.epoch, store.silent) = (store.epoch + 1, silent));
    }

    pub fn set_lagging(&self, lagging: bool) {
        self.0.send_modify(|store| store.lagging = lagging);
    }

    fn answer(&self, request: &Request<Vec<u8>>) -> Response<Chunks> {
        let query = request.uri().query().unwrap_or_default();
        let parameter = |name| query.split('&').find_map(|pair| pair.strip_prefix(name));
        let path = request.uri().path();
        let tail: Vec<_> = path.split_once("/v1/").unwrap_or_default().1.split('/').collect();
        let (prefix, name) = match tail[..] {
            [""] if path == "/readyz" => return reply(200, &json!("ok")),
            [""] => return reply(200, &json!({"resources": [{"name": "httpproxies"}]})),
            [plural] => (format!("{plural}/"), None),
            ["namespaces", namespace, plural, ref rest @ ..] => {
                (format!("{plural}/{namespace}/"), rest.first())
            }
            _ => panic!("{path}"),
        };
        if request.method() != "GET" {
            return self.write(&prefix, serde_json::from_slice(request.body()).unwrap());
        }
        if let Some(name) = name {
            return match self.get(&format!("{prefix}{name}")) {
                Value::Null => reply(404, &json!({"details": {"name": name}})),
                object => reply(200, &object),
            };
        }
        let prefix = prefix + parameter("fieldSelector=metadata.name%3D").unwrap_or_default();
        let number = |name| parameter(name).map_or(0, |text| text.parse::<u64>().unwrap());
        match parameter("watch=") {
            Some(_) => self.watch(prefix, number("resourceVersion="), number("timeoutSeconds=")),
            None => self.list(&prefix, number("continue=") as usize),
        }
    }

    fn write(&self, prefix: &str, object: Value) -> Response<Chunks> {
        let id = format!("{prefix}{}", object["metadata"]["name"].as_str().unwrap());
        if self.get(&id)["metadata"]["resourceVersion"] != object["metadata"]["resourceVersion"] {
            return reply(409, &json!({}));
        }
        self.0.send_modify(|store| {
            let object = store.record(&id, "MODIFIED", object);
            store.objects.insert(id.clone(), object);
        });
        reply(200, &self.get(&id))
    }

    fn list(&self, prefix: &str, skip: usize) -> Response<Chunks> {
        let store = self.0.borrow();
        let all = || store.objects.iter().filter(|(id, _)| id.starts_with(prefix));
        let page = SMALLEST_PAGE.max(all().count() / 3);
        let items: Vec<_> = all().skip(skip).take(page).map(|(_, object)| object).collect();
        let next = all().nth(skip + page).map(|_| (skip + page).to_string()).unwrap_or_default();
        let metadata = json!({"resourceVersion": store.version.to_string(), "continue": next});
        reply(200, &json!({"items": items, "metadata": metadata}))
    }

    fn watch(&self, prefix: String, from: u64, seconds: u64) -> Response<Chunks> {
        if from < self.0.borrow().oldest {
            return reply(200, &json!({"type": "ERROR", "object": {"code": 410}}));
        }
        let (epoch, end) = (self.0.borrow().epoch, Instant::now() + Duration::from_secs(seconds));
        let events =
            stream::unfold(Some((self.0.subscribe(), prefix, from)), move |state| async move {
                let (mut changes, prefix, from) = state?;
                let next = |store: &Store| {
                    let newer =
                        &store.history[store.history.partition_point(|(at, ..)| *at <= from)..];
                    let found = newer.iter().find(|(_, id, _)| id.starts_with(&prefix));
                    found
                        .filter(|_| !store.lagging)
                        .map(|(at, _, event)| (*at, format!("{event}\n")))
                };
                let news = changes.wait_for(|store| store.epoch != epoch || next(store).is_some());
                let _ = timeout_at(end, news).await;
                let (broken, silent, event, reached) = {
                    let store = changes.borrow();
                    let reached = if store.lagging { from } else { store.version.max(from) };
                    (store.epoch != epoch, store.silent, next(&store), reached)
                };
                match event {
                    _ if broken && silent => std::future::pending().await,
                    _ if broken => Some((Err(Fault::Unreachable("reset".into())), None)),
                    Some((at, line)) => Some((Ok(line.into()), Some((changes, prefix, at)))),
                    None => {
                        let object = json!({"metadata": {"resourceVersion": reached.to_string()}});
                        let line = format!("{}\n", json!({"type": "BOOKMARK", "object": object}));
                        Some((Ok(line.into()), None))
                    }
                }
            });
        Response::new(events.boxed())
    }
}

fn merge(into: &mut Value, patch: Value) {
    match patch {
        Value::Object(fields) if into.is_object() => {
            fields.into_iter().for_each(|(name, part)| merge(&mut into[name], part))
        }
        other => *into = other,
    }
}

fn reply(code: u16, body: &Value) -> Response<Chunks> {
    let text = format!("{body}\n");
    let pieces: Vec<_> = text.as_bytes().chunks(97).map(Bytes::copy_from_slice).map(Ok).collect();
    Response::builder().status(code).body(stream::iter(pieces).boxed()).unwrap()
}

#[derive(Clone, Copy)]
pub enum Trouble {
    Unreachable,
    Code(u16),
    RetryAfter(u64),
    /// The request reaches the server after this many seconds.
    Slow(u64),
    /// The response ends cleanly, but early.
    Truncated,
}

/// One replica's way to the server.
#[derive(Default)]
pub struct Link {
    server: Server,
    /// Requests that contain the text meet the trouble, so many more times.
    script: Mutex<Vec<(&'static str, usize, Trouble)>>,
    requests: Mutex<Vec<(Instant, String)>>,
    pub renewals: AtomicUsize,
}

impl Link {
    pub fn to(server: &Server) -> Arc<Self> {
        Arc::new(Self { server: server.clone(), ..Self::default() })
    }

    pub fn fail(&self, text: &'static str, trouble: Trouble) {
        self.fail_times(text, usize::MAX, trouble);
    }

    pub fn fail_times(&self, text: &'static str, times: usize, trouble: Trouble) {
        self.script.lock().push((text, times, trouble));
    }

    pub fn mend(&self) {
        self.script.lock().clear();
    }

    /// When the requests were made whose method and path contain `text`.
    pub fn times(&self, text: &str) -> Vec<Instant> {
        let requests = self.requests.lock();
        requests.iter().filter(|(_, line)| line.contains(text)).map(|(at, _)| *at).collect()
    }

    pub fn count(&self, text: &str) -> usize {
        self.times(text).len()
    }
}

impl Transport for Link {
    fn server(&self) -> String {
        "api.test".into()
    }

    fn send(&self, request: Request<Vec<u8>>) -> BoxFuture<'_, Result<Response<Chunks>, Fault>> {
        let line = format!("{} {}", request.method(), request.uri());
        let mut script = self.script.lock();
        let step = script.iter_mut().find(|(text, left, _)| *left > 0 && line.contains(text));
        let trouble = step.map(|(_, left, trouble)| {
            *left -= 1;
            *trouble
        });
        self.requests.lock().push((Instant::now(), line));
        Box::pin(async move {
            match trouble {
                Some(Trouble::Unreachable) => Err(Fault::Unreachable("refused".into())),
                Some(Trouble::Code(code)) => Ok(reply(code, &json!({"message": "scripted"}))),
                Some(Trouble::RetryAfter(seconds)) => {
                    let mut response = reply(429, &json!({}));
                    response.headers_mut().insert("retry-after", seconds.into());
                    Ok(response)
                }
                Some(Trouble::Slow(seconds)) => {
                    sleep(Duration::from_secs(seconds)).await;
                    Ok(self.server.answer(&request))
                }
                Some(Trouble::Truncated) => {
                    Ok(self.server.answer(&request).map(|body| body.take(1).boxed()))
                }
                None => Ok(self.server.answer(&request)),
            }
        })
    }

    fn renew(&self) {
        self.renewals.fetch_add(1, Ordering::Relaxed);
    }
}
