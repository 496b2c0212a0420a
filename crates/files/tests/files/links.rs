use std::fs;

use crate::harness::{Harness, service};

/// Lays files out as the kubelet does for a ConfigMap.
fn config_map() -> Harness {
    let files = Harness::with(&[
        ("root/..v1/a.yaml", &service("a", 1)),
        ("root/..v1/same.yaml", &service("same", 1)),
        ("root/..v1/sub/b.yaml", &service("b", 1)),
    ]);
    files.link("root/..data", "..v1");
    for name in ["a.yaml", "same.yaml", "sub"] {
        files.link(&format!("root/{name}"), &format!("..data/{name}"));
    }
    files
}

fn swap(files: &Harness, version: u16) {
    files.write(&format!("root/..v{version}/a.yaml"), &service("a", version));
    files.write(&format!("root/..v{version}/same.yaml"), &service("same", 1));
    files.write(&format!("root/..v{version}/sub/b.yaml"), &service("b", version));
    files.link("root/..data", &format!("..v{version}"));
    fs::remove_dir_all(files.path(&format!("root/..v{}", version - 1))).unwrap();
}

#[test]
fn each_swap_of_a_config_map_is_one_batch() {
    let mut files = config_map();
    assert_eq!(files.start(&["root"]).unwrap(), ["a:1", "b:1", "same:1", "synced"]);
    for version in 2..5 {
        swap(&files, version);
        assert_eq!(files.next(), [format!("a:{version}"), format!("b:{version}")]);
    }
    assert_eq!(files.metric("isoline_files_errors_total"), 0);
}

#[test]
fn one_key_of_a_config_map_can_be_the_root() {
    let mut files = config_map();
    files.start(&["root/a.yaml"]).unwrap();
    for version in 2..5 {
        swap(&files, version);
        assert_eq!(files.next(), [format!("a:{version}")]);
    }
}

#[test]
fn a_link_on_the_way_to_the_root_can_be_swapped() {
    let mut files = Harness::with(&[
        ("one/routes/a.yaml", &service("a", 1)),
        ("two/routes/a.yaml", &service("a", 2)),
    ]);
    files.link("current", "one");
    files.start(&["root/../current/./routes/"]).unwrap();
    files.link("current", files.path("two").to_str().unwrap());
    assert_eq!(files.next(), ["a:2"]);
}

#[test]
fn a_link_that_leads_nowhere_is_an_error_until_it_is_removed() {
    let files = Harness::serving(&[("elsewhere/a", &service("a", 1))]);
    files.link("root/a.yaml", "../elsewhere/a");
    assert_eq!(files.next(), ["a:1"]);
    files.remove("elsewhere/a");
    files.await_broken(1);
    files.write("elsewhere/a", &service("a", 2));
    assert_eq!(files.next(), ["a:2"]);
    files.remove("root/a.yaml");
    assert_eq!(files.next(), ["-a"]);
}

#[test]
fn a_new_hard_link_is_read_though_nothing_closes_it() {
    let files = Harness::serving(&[("a", &service("a", 1))]);
    fs::hard_link(files.path("a"), files.path("root/a.yaml")).unwrap();
    assert_eq!(files.next(), ["a:1"]);
}

#[test]
fn links_in_circles_end() {
    let mut files = Harness::with(&[("root/sub/a.yaml", &service("a", 1))]);
    files.link("root/sub/up", "..");
    files.link("root/itself", "itself");
    assert_eq!(files.start(&["root"]).unwrap(), ["a:1", "synced"]);
    assert_eq!(files.metric("isoline_files_reads_total"), 1);
    files.link("root/itself.yaml", "itself.yaml");
    files.await_broken(1);
}
