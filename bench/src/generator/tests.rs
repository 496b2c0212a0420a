use std::collections::HashSet;

use super::*;

#[test]
fn the_objects_of_a_host_refer_to_each_other() {
    let [service, slice, proxy] = Kind::ALL.map(|kind| Host::new(1234).object(kind));
    let (name, port) = (&service["metadata"]["name"], &service["spec"]["ports"][0]);
    assert_eq!(
        proxy["spec"]["routes"][0]["services"][0],
        json!({"name": name, "port": port["port"]})
    );
    assert_eq!(&slice["metadata"]["labels"]["kubernetes.io/service-name"], name);
    assert_eq!(slice["ports"][0]["name"], port["name"]);
    assert_eq!(slice["endpoints"].as_array().unwrap().len(), 2);
    assert_eq!(slice["metadata"]["namespace"], proxy["metadata"]["namespace"]);
}

#[test]
fn no_name_or_address_repeats_among_25000_hosts_and_their_replacements() {
    let hosts: Vec<_> = (0..25_000).map(Host::new).collect();
    assert_eq!(hosts.iter().map(Host::fqdn).collect::<HashSet<_>>().len(), 25_000);
    assert_eq!(hosts.iter().map(Host::namespace).collect::<HashSet<_>>().len(), 500);
    let pods = hosts.iter().flat_map(|host| host.pods).chain((0..7_500).map(spare_address));
    assert_eq!(pods.collect::<HashSet<_>>().len(), 57_500);
}

#[test]
fn no_spare_address_is_the_start_of_another() {
    assert!((0..7_500).all(|n| spare_address(n).to_string().len() == "10.244.200.100".len()));
}

#[test]
fn changes_reach_every_part_of_the_cluster() {
    let mut numbers = spread(5, 1_000);
    numbers.sort_unstable();
    assert_eq!(numbers, [0, 200, 400, 600, 800]);
    assert!(spread(500, 3).iter().all(|&number| number < 3));
}
