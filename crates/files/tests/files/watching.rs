use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::sync::mpsc::{RecvError, TryRecvError};

use crate::harness::{Harness, secret, service};

#[test]
fn the_first_batch_has_every_manifest_with_the_secrets_last() {
    let mut files = Harness::with(&[
        ("root/a.yaml", &(secret("cert", "k") + &service("a", 1))),
        ("root/deep/er/b.YML", &service("b", 2)),
        ("named-outright", &service("c", 3)),
        ("root/.hidden.yaml", "{"),
        ("root/.git/x.yaml", "{"),
        ("root/a.yaml~", "{"),
        ("root/#a.yaml#", "{"),
        ("root/README.md", "{"),
    ]);
    let first = files.start(&["root", "named-outright"]).unwrap();
    assert_eq!(first, ["a:1", "b:2", "c:3", "cert=k", "synced"]);
}

#[test]
fn a_broken_or_missing_file_stops_the_start() {
    let broken = service("b", 1) + "\tbroken: true\n";
    let mut files = Harness::with(&[("root/a.yaml", &service("a", 1)), ("root/b.yaml", &broken)]);
    let error = files.start(&["root"]).unwrap_err().to_string();
    assert!(error.contains("root/b.yaml, line 7: "), "{error}");
    assert_eq!(files.batches.recv(), Err(RecvError));
    let error = files.start(&["absent"]).unwrap_err().to_string();
    assert!(error.contains("absent: cannot read it: No such file"), "{error}");
}

#[test]
fn an_edit_reads_one_file_parses_its_changed_documents_and_sends_what_differs() {
    let rest = service("same", 1) + &service("restyled", 1);
    let files = Harness::serving(&[
        ("root/a.yaml", &(service("gone", 1) + &service("moved", 1) + &rest)),
        ("root/b.yaml", &service("other", 1)),
    ]);
    let counts =
        || ["reads", "documents"].map(|it| files.metric(&format!("isoline_files_{it}_total")));
    assert_eq!(counts(), [2, 5]);
    files.write("edit", &(service("moved", 2) + &rest + "# a comment\n"));
    files.rename("edit", "root/a.yaml");
    assert_eq!(files.next(), ["-gone", "moved:2"]);
    assert_eq!(counts(), [3, 7]);
    // Had reading caused an event, more than the probe would be read now.
    files.assert_silent();
    assert_eq!(counts(), [4, 8]);
}

#[test]
fn a_file_is_not_read_until_its_writer_closes_it() {
    let files = Harness::serving(&[("root/old.yaml", &(service("a", 1) + &service("b", 1)))]);
    for (name, first, second) in [("root/old.yaml", "a", "b"), ("root/new.yaml", "c", "d")] {
        let mut writer = File::create(files.path(name)).unwrap();
        files.assert_silent();
        writer.write_all(service(first, 2).as_bytes()).unwrap();
        files.assert_silent();
        writer.write_all(service(second, 2).as_bytes()).unwrap();
        drop(writer);
        assert_eq!(files.next(), [format!("{first}:2"), format!("{second}:2")]);
    }
}

#[test]
fn rewriting_a_file_without_pause_never_shows_it_truncated() {
    let files = Harness::serving(&[("root/a.yaml", &(service("a", 1) + &service("b", 1)))]);
    for port in 2..=2000 {
        let mut writer = File::create(files.path("root/a.yaml")).unwrap();
        writer.write_all(service("a", port).as_bytes()).unwrap();
        writer.write_all(service("b", 1).as_bytes()).unwrap();
    }
    loop {
        let batch = files.next();
        assert!(matches!(&batch[..], [only] if only.starts_with("a:")), "{batch:?}");
        if batch == ["a:2000"] {
            break;
        }
    }
}

#[test]
fn a_broken_file_keeps_its_last_good_content() {
    let files = Harness::serving(&[("root/a.yaml", &(service("a", 1) + &service("b", 1)))]);
    files.write("root/a.yaml", &(service("a", 2) + "---\n[unclosed"));
    files.await_broken(1);
    files.assert_silent();
    assert_eq!(files.metric("isoline_files_errors_total"), 1);
    files.write("root/a.yaml", &(service("a", 2) + &service("b", 1)));
    assert_eq!(files.next(), ["a:2"]);
    files.await_broken(0);
}

#[test]
fn a_file_that_cannot_be_read_is_not_deleted() {
    let files = Harness::serving(&[("root/a.yaml", &service("a", 1))]);
    // Unlike permissions, these stop root too.
    rustix::fs::mkfifoat(rustix::fs::CWD, files.path("pipe"), rustix::fs::Mode::RWXU).unwrap();
    files.rename("pipe", "root/a.yaml");
    files.await_broken(1);
    File::create(files.path("huge")).unwrap().set_len(1 << 30).unwrap();
    files.rename("huge", "root/a.yaml");
    files.assert_silent();
    assert_eq!(files.metric("isoline_files_errors_total"), 2);
    files.remove("root/a.yaml");
    assert_eq!(files.next(), ["-a"]);
    files.await_broken(0);
}

#[test]
fn folders_and_files_come_and_go() {
    let files = Harness::serving(&[]);
    files.write("root/x/y/a.yaml", &service("a", 1));
    assert_eq!(files.next(), ["a:1"]);
    files.rename("root/x", "root/z");
    files.assert_silent();
    files.write("root/z/y/a.yaml", "");
    files.write("root/x/y/a.yaml", "");
    assert_eq!(files.next(), ["-a"]);
    files.write("root/z/b.yaml", &service("b", 1));
    assert_eq!(files.next(), ["b:1"]);
    fs::remove_dir_all(files.path("root/z")).unwrap();
    assert_eq!(files.next(), ["-b"]);
    assert_eq!(files.metric("isoline_files_errors_total"), 0);
}

#[test]
fn a_missing_root_is_an_error_until_it_is_replaced() {
    let files = Harness::serving(&[("root/a.yaml", &service("a", 1))]);
    files.rename("root", "former");
    files.await_broken(1);
    files.write("former/a.yaml", &service("a", 9));
    files.write("next/a.yaml", &service("a", 2));
    files.rename("next", "root");
    assert_eq!(files.next(), ["a:2"]);
    files.await_broken(0);
    files.write("root/a.yaml", &service("a", 3));
    assert_eq!(files.next(), ["a:3"]);
}

#[test]
fn a_root_file_is_followed_through_renames_and_writes() {
    let mut files = Harness::with(&[("root/a", &service("a", 1))]);
    files.start(&["root/a"]).unwrap();
    files.write("root/b.yaml", &service("a", 2));
    files.rename("root/b.yaml", "root/a");
    assert_eq!(files.next(), ["a:2"]);
    // As when the file is mounted into a container and written from outside.
    fs::hard_link(files.path("root/a"), files.path("outside")).unwrap();
    files.write("outside", &service("a", 3));
    assert_eq!(files.next(), ["a:3"]);
}

#[test]
fn a_change_whose_event_was_lost_is_found() {
    let files = Harness::serving(&[("root/a.yaml", &service("a", 1)), ("root/.x", "")]);
    let capacity = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();
    files.at_once(|| {
        for _ in 0..=capacity.trim().parse::<usize>().unwrap() / 4 {
            files.rename("root/.x", "root/.y");
            files.rename("root/.y", "root/.x");
        }
        files.write("root/a.yaml", &service("a", 2));
        files.write("root/new/b.yaml", &service("b", 1));
    });
    assert_eq!(files.next(), ["a:2", "b:1"]);
}

#[test]
fn dropping_the_source_ends_its_thread() {
    let mut files = Harness::serving(&[]);
    files.source = None;
    assert_eq!(files.batches.try_recv(), Err(TryRecvError::Disconnected));
}

#[test]
fn any_changes_settle_on_what_a_fresh_start_gives() {
    fn apply(state: &mut BTreeMap<String, String>, batch: Vec<String>) {
        for event in batch {
            match event.split_once(':') {
                Some((name, port)) => drop(state.insert(name.into(), port.into())),
                None if event == "synced" => {}
                None => assert!(state.remove(&event[1..]).is_some(), "needless {event}"),
            }
        }
    }
    for seed in 0..8 {
        let mut random = fastrand::Rng::with_seed(seed);
        let files = Harness::serving(&[]);
        for _ in 0..150 {
            let folders = ["root/x", "root/y", "root/x/z", "outside"];
            let [from, to] = [(); 2].map(|()| random.choice(folders).unwrap());
            let [file, other] = [from, to].map(|it| format!("{it}/{}.yaml", random.u8(..3)));
            // Many of these fail, for want of the file or folder.
            match random.u8(..10) {
                0 => drop(fs::remove_dir_all(files.path(from))),
                1 => drop(fs::rename(files.path(from), files.path(to))),
                2 => drop(fs::remove_file(files.path(&file))),
                3 | 4 => drop(fs::rename(files.path(&file), files.path(&other))),
                _ => {
                    let mut object = || service(&format!("s{}", random.u8(..30)), random.u16(1..4));
                    files.write(&file, &(object() + &object()));
                }
            }
        }
        let mut fresh = Harness::with(&[]);
        let (mut expected, mut followed) = (BTreeMap::new(), BTreeMap::new());
        apply(&mut expected, fresh.start(&[files.path("root").to_str().unwrap()]).unwrap());
        while followed != expected {
            apply(&mut followed, files.next());
        }
    }
}
