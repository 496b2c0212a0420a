use std::collections::HashSet;

use super::*;

#[test]
fn the_objects_of_a_host_refer_to_each_other() {
    let host = Host::new(Style::Proxy, 1234);
    let [service, slice, proxy] =
        [Kind::Service, Kind::Slice, Kind::Proxy].map(|kind| host.object(kind).unwrap());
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
    let hosts: Vec<_> = (0..25_000).map(|number| Host::new(Style::Proxy, number)).collect();
    assert_eq!(hosts.iter().map(Host::fqdn).collect::<HashSet<_>>().len(), 25_000);
    assert_eq!(hosts.iter().map(Host::namespace).collect::<HashSet<_>>().len(), 500);
    let pods = hosts.iter().flat_map(|host| host.pods).chain((0..75_000).map(spare_address));
    assert_eq!(pods.collect::<HashSet<_>>().len(), 125_000);
}

#[test]
fn no_spare_address_is_the_start_of_another() {
    let mut addresses = (0..75_000).map(|n| spare_address(n).to_string());
    assert!(addresses.all(|text| text.len() == SPARE_LENGTH && text.starts_with(SPARE_START)));
}

#[test]
fn a_tls_host_names_a_secret_of_its_own() {
    let objects = |number| {
        let host = Host::new(Style::TlsIngress(Keys::Ecdsa), number);
        [Kind::Secret, Kind::Ingress].map(|kind| host.object(kind).unwrap())
    };
    let ([secret, ingress], [other, _]) = (objects(1), objects(2));
    assert_eq!(ingress["spec"]["tls"][0]["secretName"], secret["metadata"]["name"]);
    assert_ne!(secret["data"]["tls.key"], other["data"]["tls.key"]);
}

#[test]
fn the_unrelated_secrets_hold_200_megabytes() {
    let bytes: usize = (0..unrelated::SECRETS).map(unrelated::secret_size).sum();
    assert!((200_000_000..200_010_000).contains(&bytes), "{bytes}");
}

#[test]
fn changes_reach_every_part_of_the_cluster() {
    let mut numbers = spread(5, 1_000);
    numbers.sort_unstable();
    assert_eq!(numbers, [0, 200, 400, 600, 800]);
    assert!(spread(500, 3).iter().all(|&number| number < 3));
}
