use isoline_base::Key;

use crate::harness::{Harness, secret, service};

fn fetch(files: &Harness, names: &[&str]) {
    let keys = names.iter().map(|name| Key::new("default", *name));
    files.source.as_ref().unwrap().fetch(keys.collect());
}

#[test]
fn a_fetch_parses_only_the_secret_asked_for() {
    let content = secret("a", "one") + &secret("b", "two") + &service("s", 1);
    let files = Harness::serving(&[("root/a.yaml", &content)]);
    fetch(&files, &["b", "absent"]);
    assert_eq!(files.next(), ["fetched b=two"]);
    assert_eq!(files.metric("isoline_files_documents_total"), 4);
}

#[test]
fn a_fetch_is_answered_from_the_intact_part_of_a_broken_file() {
    let files = Harness::serving(&[("root/a.yaml", &secret("a", "one"))]);
    files.write("root/a.yaml", &(secret("a", "one") + "---\n[unclosed"));
    files.await_broken(1);
    fetch(&files, &["a"]);
    assert_eq!(files.next(), ["fetched a=one"]);
}

#[test]
fn a_fetch_of_a_broken_document_waits_for_its_repair() {
    let files = Harness::serving(&[("root/a.yaml", &secret("a", "one"))]);
    files.write("root/a.yaml", "[unclosed");
    files.await_broken(1);
    fetch(&files, &["a"]);
    files.assert_silent();
    files.write("root/a.yaml", &secret("a", "one"));
    assert_eq!(files.next(), ["fetched a=one"]);
}

#[test]
fn a_fetch_that_fails_is_tried_again_without_any_event() {
    let files = Harness::serving(&[("root/a.yaml", &secret("a", "one")), ("apart/keep", "")]);
    // Writes through another name reach no watch on the served folder.
    let other_name = files.path("apart/a.yaml");
    std::fs::hard_link(files.path("root/a.yaml"), &other_name).unwrap();
    std::fs::write(&other_name, "").unwrap();
    fetch(&files, &["a"]);
    files.assert_silent();
    std::fs::write(&other_name, secret("a", "one")).unwrap();
    assert_eq!(files.next(), ["fetched a=one"]);
}
