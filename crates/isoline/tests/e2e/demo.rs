//! `cargo xtask demo` and `examples/quickstart`.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Command;

use isoline_lab::{Lab, Process, Result, Signal, ensure, eventually, isolated, tools};

use crate::support::{ISOLINE, check, failed_saying};

/// Starts the demo on a copy of the quickstart, whose path it also returns.
fn demo(lab: &Lab) -> Result<(Process, PathBuf)> {
    // `cargo xtask` is a debug build, whatever the profile of the tests.
    let xtask = Path::new(ISOLINE).with_file_name("../debug/xtask");
    ensure!(xtask.exists(), "{} is not built: run `cargo xtask test`", xtask.display());
    for entry in fs::read_dir(tools::project_root().join("examples/quickstart"))? {
        let entry = entry?;
        lab.write(&format!("quickstart/{}", entry.file_name().display()), fs::read(entry.path())?)?;
    }
    let copy = lab.dir().join("quickstart");
    let mut command = Command::new(xtask);
    command.args(["demo", "--isoline", ISOLINE, "--from"]).arg(&copy).env("TMPDIR", lab.dir());
    Ok((lab.spawn("demo", &mut command)?, copy))
}

#[test]
fn the_demo_serves_the_quickstart_on_loopback_follows_edits_and_stops_cleanly() {
    isolated(async |lab| {
        let (demo, quickstart) = demo(&lab)?;
        demo.logged("curl -H 'Host: hello.test' http://127.0.0.1:8080/").await?;
        let answer = async |url| -> Result<String> {
            Ok(lab.get(url).expect(200).await?.text().trim().into())
        };
        assert_eq!(answer("http://hello.test/").await?, "Hello from blue: GET /");
        assert_eq!(answer("http://hello.test/next/page").await?, "Hello from green: GET /v2/page");
        assert!(answer("http://hello.test/canary").await?.ends_with("GET /canary"));
        assert_eq!(answer("http://ingress.test/").await?, "Hello from green: GET /");

        let ports = [6060, 8000, 8001, 8002, 8080, 9001, 9101, 9102];
        let closed = |ip| ports.map(|port| (lab.get(&format!("http://{ip}:{port}/")), "refused"));
        check(closed("10.244.0.1")).await?;

        let routes = quickstart.join("routes.yaml");
        fs::write(&routes, fs::read_to_string(&routes)?.replacen("name: blue", "name: green", 1))?;
        eventually("the edit is served", async || {
            ensure!(answer("http://hello.test/").await? == "Hello from green: GET /");
            Ok(())
        })
        .await?;

        demo.signal(Signal::INT)?;
        assert_eq!(demo.wait().await?.status.code(), Some(0));
        check(closed("127.0.0.1")).await
    });
}

#[test]
fn the_demo_says_what_to_do_about_a_taken_port() {
    isolated(async |lab| {
        let _taken = TcpListener::bind((Ipv4Addr::LOCALHOST, 8080))?;
        failed_saying(&demo(&lab)?.0.wait().await?, &["port 8080 is taken", "--port"])
    });
}
