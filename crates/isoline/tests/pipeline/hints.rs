//! Which pods an Envoy turns to first, by kube-proxy's rules.

use isoline_base::{Key, Place, Str};
use isoline_compile::{EndpointIndex, Settings};
use isoline_model::{Endpoints, ServicePort};

use crate::harness::events;

const READY: &str = "{ready: true}";
const DRAINING: &str = "{ready: false, serving: true, terminating: true}";

/// Pod number `n`, from 1, has the conditions, zone hint and node hint at that position.
fn endpoints(pods: &[(&str, &str, &str)]) -> Endpoints {
    let mut index = EndpointIndex::new(&Settings::default());
    for (number, (conditions, zone, node)) in (1..).zip(pods) {
        let list =
            |name: &str| if name.is_empty() { "[]".into() } else { format!("[{{name: {name}}}]") };
        let slice = format!(
            "apiVersion: discovery.k8s.io/v1\nkind: EndpointSlice\naddressType: IPv4\n\
             metadata: {{name: s{number}, labels: {{kubernetes.io/service-name: web}}}}\n\
             ports: [{{port: {number}}}]\n\
             endpoints: [{{addresses: [10.244.0.{number}], conditions: {conditions}, \
             hints: {{forZones: {}, forNodes: {}}}}}]",
            list(zone),
            list(node),
        );
        index.apply(&events(&slice)[0]);
    }
    index.want(ServicePort::new(Key::new("default", "web"), Str::default()))
}

fn tiers(endpoints: &Endpoints, zone: &str, node: &str) -> Vec<Vec<u16>> {
    let place = Place { zone: Some(zone.into()), node: Some(node.into()) };
    let tiers = endpoints.tiers(&place);
    assert_eq!(tiers, endpoints.tiers(&endpoints.relevant(&place)));
    tiers.iter().map(|tier| tier.iter().map(|pod| pod.port()).collect()).collect()
}

#[test]
fn the_node_comes_before_the_zone_and_the_zone_before_the_rest() {
    let pods = endpoints(&[(READY, "b", "n1"), (READY, "a", "n2"), (READY, "a", "n3")]);
    assert_eq!(tiers(&pods, "a", "n3"), [[3], [2], [1]]);
    assert_eq!(tiers(&pods, "a", "elsewhere"), [vec![2, 3], vec![1]]);
    assert_eq!(tiers(&pods, "c", "elsewhere"), [[1, 2, 3]]);
}

#[test]
fn one_ready_pod_without_a_kind_of_hint_voids_that_kind() {
    let no_node = endpoints(&[(READY, "a", "n1"), (READY, "a", ""), (READY, "b", "n3")]);
    assert_eq!(tiers(&no_node, "a", "n1"), [vec![1, 2], vec![3]]);
    let neither = endpoints(&[(READY, "a", "n1"), (READY, "", "")]);
    assert_eq!(tiers(&neither, "a", "n1"), [[1, 2]]);
    assert_eq!(neither.hints, []);
}

#[test]
fn terminating_pods_neither_void_hints_nor_follow_them() {
    let some_ready = endpoints(&[(READY, "b", ""), (READY, "a", ""), (DRAINING, "", "")]);
    assert_eq!(tiers(&some_ready, "a", "n1"), [[2], [1]]);
    let none_ready = endpoints(&[(DRAINING, "a", ""), (DRAINING, "b", "")]);
    assert_eq!(tiers(&none_ready, "a", "n1"), [[1, 2]]);
}
