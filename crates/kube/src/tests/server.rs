//! A small API server in memory.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, StreamExt};
use http::{Request, Response};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use crate::api::{Chunks, Fault};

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
    lists: Lists,
    /// The one version in which each of Gateway API's CRDs is served, by its plural name.
    crds: BTreeMap<&'static str, &'static str>,
    /// A field that the CRDs drop from each status.
    pruned: Option<&'static str>,
}

/// The best way to list that a server offers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Lists {
    /// Its cache cannot catch up on demand, as with an old etcd.
    #[default]
    Paged,
    /// Streaming lists are turned off.
    Whole,
    Streaming,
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

    pub fn offer(&self, lists: Lists) {
        self.0.send_modify(|store| store.lists = lists);
    }

    /// Installs CRDs of Gateway API, or with `None` removes them. Either ends the open watches.
    pub fn serve(&self, plurals: &[&'static str], version: Option<&'static str>) {
        self.0.send_modify(|store| {
            store.crds.retain(|plural, _| !plurals.contains(plural));
            store.crds.extend(plurals.iter().filter_map(|&plural| Some((plural, version?))));
        });
        self.cut_watches(false);
    }

    pub fn prune(&self, field: Option<&'static str>) {
        self.0.send_modify(|store| store.pruned = field);
        self.cut_watches(false);
    }

    /// The answer about Gateway API that needs no objects: discovery, or a 404.
    fn answer_for_crds(&self, path: &str) -> Option<Response<Chunks>> {
        let path = path.strip_prefix("/apis/gateway.networking.k8s.io/")?;
        let (version, rest) = path.split_once('/').unwrap_or((path, ""));
        let store = self.0.borrow();
        let mut served = store.crds.iter().filter(|(_, at)| **at == version).map(|(name, _)| name);
        if rest.is_empty() {
            let resources: Vec<_> = served.map(|name| json!({"name": name})).collect();
            return Some(reply(200, &json!({"resources": resources})));
        }
        let is_served = served.any(|name| rest.split('/').any(|part| part == *name));
        (!is_served).then(|| reply(404, &json!({})))
    }

    pub fn set_lagging(&self, lagging: bool) {
        self.0.send_modify(|store| store.lagging = lagging);
    }

    pub fn answer(&self, request: &Request<Vec<u8>>) -> Response<Chunks> {
        let query = request.uri().query().unwrap_or_default();
        let parameter = |name| query.split('&').find_map(|pair| pair.strip_prefix(name));
        let path = request.uri().path();
        if let Some(answer) = self.answer_for_crds(path) {
            return answer;
        }
        let after_version = path.split_once("/v1").and_then(|(_, rest)| rest.split_once('/'));
        let tail: Vec<_> = after_version.unwrap_or_default().1.split('/').collect();
        let (prefix, name) = match tail[..] {
            [""] if path == "/readyz" => return reply(200, &json!("ok")),
            [""] => return reply(200, &json!({"resources": [{"name": "httpproxies"}]})),
            [plural] => (format!("{plural}/"), None),
            ["gatewayclasses", ref rest @ ..] => ("gatewayclasses//".into(), rest.first()),
            ["namespaces", namespace, plural, ref rest @ ..] => {
                (format!("{plural}/{namespace}/"), rest.first())
            }
            _ => panic!("{path}"),
        };
        if let (&http::Method::DELETE, Some(name)) = (request.method(), name) {
            return self.remove(&format!("{prefix}{name}"), request.body());
        }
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
        let offered = self.0.borrow().lists;
        if parameter("sendInitialEvents=").is_some() {
            assert_eq!(parameter("resourceVersion="), None, "a stale list would do");
            return match offered {
                Lists::Paged => reply(200, &json!({"type": "ERROR", "object": {"code": 500}})),
                Lists::Whole => reply(422, &json!({})),
                Lists::Streaming => self.stream(&prefix),
            };
        }
        match (parameter("watch="), parameter("limit="), offered) {
            (Some(_), ..) => {
                self.watch(prefix, number("resourceVersion="), number("timeoutSeconds="))
            }
            (_, Some(_), _) => self.list(&prefix, number("continue=") as usize, 3),
            _ if query.starts_with("labelSelector=") => self.list(&prefix, 0, 1),
            (.., Lists::Paged) => {
                reply(504, &json!({"details": {"causes": [{"reason": "ResourceVersionTooLarge"}]}}))
            }
            _ => {
                assert_ne!(number("resourceVersion="), 0, "a stale list would do");
                self.list(&prefix, 0, 1)
            }
        }
    }

    fn stream(&self, prefix: &str) -> Response<Chunks> {
        let store = self.0.borrow();
        let objects = store.objects.iter().filter(|(id, _)| id.starts_with(prefix));
        let added = objects.map(|(_, object)| json!({"type": "ADDED", "object": object}));
        let end = json!({"type": "BOOKMARK", "object": {"metadata": {
            "resourceVersion": store.version.to_string(),
            "annotations": {"k8s.io/initial-events-end": "true"},
        }}});
        let lines: Vec<_> = added.chain([end]).map(|it| Ok(format!("{it}\n").into())).collect();
        Response::new(stream::iter(lines).chain(stream::pending()).boxed())
    }

    fn write(&self, prefix: &str, mut object: Value) -> Response<Chunks> {
        let id = format!("{prefix}{}", object["metadata"]["name"].as_str().unwrap());
        if self.get(&id)["metadata"]["resourceVersion"] != object["metadata"]["resourceVersion"] {
            return reply(409, &json!({}));
        }
        if object["metadata"]["labels"].get("refused").is_some() {
            return reply(422, &json!({"message": "a policy refuses the label"}));
        }
        if let Some(field) = self.0.borrow().pruned {
            object["status"].as_object_mut().unwrap().remove(field);
        }
        self.0.send_modify(|store| {
            let object = store.record(&id, "MODIFIED", object);
            store.objects.insert(id.clone(), object);
        });
        reply(200, &self.get(&id))
    }

    fn remove(&self, id: &str, options: &[u8]) -> Response<Chunks> {
        let options: Value = serde_json::from_slice(options).unwrap();
        let version = &options["preconditions"]["resourceVersion"];
        if self.get(id)["metadata"]["resourceVersion"] != *version {
            return reply(409, &json!({}));
        }
        self.delete(id);
        reply(200, &json!({}))
    }

    fn list(&self, prefix: &str, skip: usize, pages: usize) -> Response<Chunks> {
        let store = self.0.borrow();
        let all = || store.objects.iter().filter(|(id, _)| id.starts_with(prefix));
        let page = SMALLEST_PAGE.max(all().count() / pages);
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

pub fn reply(code: u16, body: &Value) -> Response<Chunks> {
    let text = format!("{body}\n");
    let pieces: Vec<_> = text.as_bytes().chunks(97).map(Bytes::copy_from_slice).map(Ok).collect();
    Response::builder().status(code).body(stream::iter(pieces).boxed()).unwrap()
}
