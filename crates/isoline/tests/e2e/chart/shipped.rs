//! What is made from the chart: the plain manifests, and the archives of `cargo xtask dist`.

use std::env::{self, consts::ARCH};
use std::fs;
use std::path::Path;
use std::process::Command;

use isoline_lab::{Cluster, Lab, Result, ensure, isolated, json, tools};

use super::helm;
use super::site::reaches;
use crate::support::{self, ISOLINE};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const REGENERATE: &str = "UPDATE_MANIFESTS=1 cargo xtask test --test e2e plain_manifests";

#[test]
fn the_plain_manifests_are_the_charts_defaults() -> Result<()> {
    // Without the CRDs, so that deleting these objects deletes nobody's routes.
    let values = json!({"createNamespace": true, "crds": {"install": false}});
    let rendered = helm::template(&helm::chart(), &values)?;
    let path = tools::project_root().join("deploy/isoline.yaml");
    if env::var_os("UPDATE_MANIFESTS").is_some() {
        let lines = rendered.lines().filter(|it| !it.is_empty() && !it.starts_with("# Source:"));
        let body: String = lines.flat_map(|line| [line, "\n"]).collect();
        let head =
            "Rendered from deploy/chart; docs/install.md says how to apply it. To update it:";
        fs::write(&path, format!("# {head}\n# {REGENERATE}\n{body}"))?;
    }
    // As objects, since versions of Helm differ in their white space.
    let committed = fs::read_to_string(&path)?;
    let is_current = Cluster::objects(&committed)? == Cluster::objects(&rendered)?;
    ensure!(is_current, "deploy/isoline.yaml is out of date: run `{REGENERATE}`");
    let chart = Cluster::objects(&fs::read_to_string(helm::chart().join("Chart.yaml"))?)?;
    assert_eq!([&chart[0]["version"], &chart[0]["appVersion"]], [VERSION; 2]);
    Ok(())
}

async fn run(lab: &Lab, program: impl AsRef<Path>, words: &[&str]) -> Result<()> {
    let mut command = Command::new(program.as_ref());
    let finished = lab.spawn("command", command.current_dir(lab.dir()).args(words))?.wait().await?;
    ensure!(finished.status.success(), "{words:?} failed: {}", finished.log);
    Ok(())
}

#[test]
fn the_release_archive_serves_its_quickstart_and_the_packaged_chart_is_whole() {
    isolated(async |lab| {
        let xtask = Path::new(ISOLINE).with_file_name("../debug/xtask");
        ensure!(xtask.exists(), "{} is not built: run `cargo xtask test`", xtask.display());
        run(&lab, xtask, &["dist", "--isoline", ISOLINE, "--out", "."]).await?;
        let (name, chart) =
            (format!("isoline-{VERSION}-linux-{ARCH}"), format!("isoline-{VERSION}.tgz"));
        let sums = [format!("{name}.tar.gz.sha256"), format!("{chart}.sha256")];
        run(&lab, "sha256sum", &["--check", &sums[0], &sums[1]]).await?;
        run(&lab, "tar", &["-xzf", &format!("{name}.tar.gz")]).await?;

        let folder = lab.dir().join(name);
        let _backend = lab.backend(9101).await?;
        let serve = lab.isoline(folder.join("contour")).from(folder.join("examples/quickstart"));
        let _isoline = serve.arg("--insecure").start().await?;
        let _envoy = support::envoy(&lab).await?;
        reaches(&lab.get("http://hello.test/"), "127.0.0.1").await?;

        let wanted = helm::render(&json!({}))?;
        for copy in [lab.dir().join(chart), folder.join("deploy/chart")] {
            let objects = Cluster::objects(&helm::template(&copy, &json!({}))?)?;
            ensure!(objects == wanted, "{} renders other objects", copy.display());
        }
        Ok(())
    });
}
