use crate::harness::{Harness, service};

#[test]
fn the_last_root_then_the_last_path_then_the_last_document_wins() {
    let mut files = Harness::with(&[
        ("z.yaml", &(service("a", 1) + &service("only", 1))),
        ("root/a.yaml", &service("a", 2)),
        ("root/b.yaml", &(service("a", 3) + &service("a", 4))),
    ]);
    assert_eq!(files.start(&["z.yaml", "root"]).unwrap(), ["a:4", "only:1", "synced"]);
    files.write("root/a.yaml", &service("a", 5));
    files.assert_silent();
    files.write("root/b.yaml", &service("a", 3));
    assert_eq!(files.next(), ["a:3"]);
    files.remove("root/b.yaml");
    assert_eq!(files.next(), ["a:5"]);
    files.write("root/a.yaml", "");
    assert_eq!(files.next(), ["a:1"]);
}

#[test]
fn an_object_that_moves_between_files_is_not_deleted() {
    let files = Harness::serving(&[("root/a.yaml", &service("a", 1))]);
    files.rename("root/a.yaml", "root/b.yaml");
    files.at_once(|| {
        files.write("root/b.yaml", "");
        files.write("root/c.yaml", &service("a", 1));
    });
    files.assert_silent();
}

#[test]
fn a_file_that_goes_is_given_time_to_come_back() {
    let files = Harness::serving(&[("root/a.yaml", &service("a", 1))]);
    files.at_once(|| {
        files.rename("root/a.yaml", "root/a.yaml~");
        files.write("root/b.yaml", &service("b", 1));
    });
    assert_eq!(files.next(), ["b:1"]);
    assert_eq!(files.next(), ["-a"]);
}

#[test]
fn a_config_map_counts_only_by_its_authorities_and_overrides_without_any() {
    let config_map =
        |data| format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\ndata: {data}");
    let files = Harness::serving(&[("root/a.yaml", &config_map("{ca.crt: one, other: a}"))]);
    files.write("root/a.yaml", &config_map("{ca.crt: one, other: b}"));
    files.assert_silent();
    files.write("root/b.yaml", &config_map("{other: b}"));
    assert_eq!(files.next(), ["a ConfigMap(ConfigMap { authorities: None })"]);
}
