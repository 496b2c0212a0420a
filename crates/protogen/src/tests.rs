use super::*;

#[test]
fn the_committed_output_is_current() {
    let (fresh, committed) = (generate().unwrap(), read_folder(&output_folder()).unwrap());
    let stale: Vec<_> = (fresh.keys().chain(committed.keys()))
        .filter(|name| fresh.get(*name) != committed.get(*name))
        .collect();
    assert!(stale.is_empty(), "run `cargo run -p isoline-protogen` to update {stale:?}");
}

#[test]
fn a_mistake_in_the_list_is_named() {
    let upstream = upstream_descriptors().unwrap();
    for (list, complaint) in [
        ("[google.rpc] code", "the field code follows no message"),
        ("[google.rpc] Status: Status:", ".google.rpc.Status is listed twice"),
        ("[google.rpc] State:", "no message is named .google.rpc.State"),
        ("[google.rpc] Status: cod", ".google.rpc.Status has no field cod"),
        ("[google.rpc] Status: details", ".google.protobuf.Any is not listed"),
    ] {
        let outcome = AllowList::parse(list).and_then(|list| prune::prune(upstream.clone(), &list));
        let error = format!("{:#}", outcome.unwrap_err());
        assert!(error.contains(complaint), "{list}: {error}");
    }
}
