//! The bytes that the server allocates, counted on a thread of its own.

use bytes::Bytes;
use futures_util::future::join_all;
use isoline_resource::ResourceType::{self, Cluster, Endpoints, Listener, Routes};
use isoline_resource::{BodyBuilder, Change, Resource};
use tokio::sync::{mpsc, oneshot};

use super::client::*;
use super::*;
use crate::protocol::tests::rig::{hosts, resource};

const KIB: i64 = 1024;

/// How the server's memory moved since it was last asked.
#[derive(Debug)]
struct Lap {
    growth: i64,
    peak: i64,
}

struct Counted {
    server: Running,
    laps: mpsc::UnboundedSender<oneshot::Sender<Lap>>,
}

impl Counted {
    async fn start(changes: Vec<Change>) -> Self {
        let (laps, mut asked) = mpsc::unbounded_channel::<oneshot::Sender<Lap>>();
        let (started, server) = oneshot::channel();
        std::thread::spawn(move || {
            let runtime =
                tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            started.send(runtime.block_on(Running::start(Options::default(), "s1"))).ok();
            loop {
                let mut reply = None;
                let counts = allocation_counter::measure(|| reply = runtime.block_on(asked.recv()));
                let Some(reply) = reply else { break };
                reply
                    .send(Lap { growth: counts.bytes_current, peak: counts.bytes_max as i64 })
                    .ok();
            }
        });
        let counted = Self { server: server.await.unwrap(), laps };
        counted.server.cache.publish(changes);
        counted.lap().await;
        counted
    }

    async fn lap(&self) -> Lap {
        let (reply, lap) = oneshot::channel();
        self.laps.send(reply).unwrap();
        lap.await.unwrap()
    }
}

async fn load(call: &mut Call, kind: ResourceType, subscribe: Vec<String>, mut count: usize) {
    call.send(&DeltaRequest { subscribe, ..delta(kind, &[]) });
    while count > 0 {
        let DeltaResponse { resources, nonce, .. } = call.next().await;
        count -= resources.len();
        call.send(&DeltaRequest { nonce, ..delta(kind, &[]) });
    }
}

async fn envoy(server: &Running, hosts: usize) -> Call {
    let mut call = server.client().await.call(DELTA_ADS).await;
    load(&mut call, Cluster, Vec::new(), hosts).await;
    load(&mut call, Endpoints, (0..hosts).map(|n| format!("e-team/service-{n}")).collect(), hosts)
        .await;
    load(&mut call, Listener, Vec::new(), 1).await;
    load(&mut call, Routes, vec!["r1".into()], 1).await;
    call
}

#[tokio::test]
async fn an_envoy_costs_a_few_bytes_a_host_and_nothing_once_it_has_left() {
    const HOSTS: usize = 25_000;
    let counted = Counted::start(hosts(0..HOSTS)).await;
    let envoy = envoy(&counted.server, HOSTS).await;
    let Lap { growth, peak } = counted.lap().await;
    println!("an Envoy of {HOSTS} hosts: {growth} bytes, {peak} at the peak");
    assert!(growth < 160 * KIB && peak < 2048 * KIB);

    drop(envoy);
    counted.server.until_metric("connections 0").await;
    let left = growth + counted.lap().await.growth;
    assert!(left < 8 * KIB, "{left}");
}

#[tokio::test]
async fn the_stream_of_one_cluster_costs_under_2_kib_even_in_a_burst() {
    const STREAMS: usize = 1024;
    let counted = Counted::start(hosts(0..STREAMS)).await;
    let client = counted.server.client().await;
    let calls = (0..STREAMS).map(async |n| {
        let mut call = Client(client.0.clone()).call(SOTW_EDS).await;
        let request = sotw(Endpoints, &format!("e-team/service-{n}"));
        call.send(&request);
        let nonce = call.next::<SotwResponse>().await.nonce;
        call.send(&SotwRequest { nonce, ..request });
        call
    });
    let calls = join_all(calls).await;
    let Lap { growth, peak } = counted.lap().await;
    let [each, at_peak] = [growth, peak].map(|bytes| bytes / calls.len() as i64);
    println!("a stream: {each} bytes, {at_peak} at the peak");
    assert!(each < 2 * KIB && at_peak < 3 * KIB);
}

#[tokio::test]
async fn a_large_body_is_never_flattened_and_goes_with_its_last_write() {
    let counted = Counted::start(Vec::new()).await;
    let mut call = counted.server.client().await.call(DELTA_ADS).await;
    let pieces = [4000, 20_000].map(|size| Bytes::from(vec![1; size]));
    let mut builder = BodyBuilder::default();
    pieces.iter().flat_map(|piece| [piece; 200]).for_each(|piece| builder.share(piece));
    let table = Resource { body: builder.finish(), ..resource("r1") };
    counted.server.cache.publish(vec![Change::Put(table)]);
    call.send(&delta(Routes, &["r1"]));
    call.next::<DeltaResponse>().await;
    let Lap { peak, .. } = counted.lap().await;
    assert!(call.received > 4_800_000 && peak < 400 * KIB, "{peak}");

    counted.server.cache.publish(changes("r1=2"));
    assert!(pieces.iter().all(Bytes::is_unique), "the old version waits for no ACK");
}
