//! `isoline check`. The manifests that the transcripts are about are in `inputs`.

mod cluster;
mod contour;
mod findings;
mod fixtures;
mod forms;
mod secrets;

use std::fs;
use std::process::Command;

use isoline_lab::{Context, Finished, Lab, Result, Value, ensure};

use crate::support::ISOLINE;

const INPUTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/check/inputs");

fn input(name: &str) -> Result<String> {
    Ok(fs::read_to_string(format!("{INPUTS}/{name}"))?)
}

/// Runs `isoline check` in the lab's folder, which gets those of the inputs that `arguments` name.
/// A shell reads them, so they may redirect.
async fn check(lab: &Lab, arguments: &str) -> Result<Finished> {
    for name in arguments.split([' ', '<']).filter(|it| !lab.dir().join(it).exists()) {
        if let Ok(text) = input(name) {
            lab.write(name, text)?;
        }
    }
    let mut shell = Command::new("/bin/sh");
    shell.env_clear().env("HOME", lab.dir()).current_dir(lab.dir());
    shell.args(["-c", &format!("exec \"$0\" check {arguments}"), ISOLINE]);
    lab.spawn("check", &mut shell)?.wait().await
}

/// What it prints, provided that it exits with `code`.
async fn text(lab: &Lab, arguments: &str, code: i32) -> Result<String> {
    let Finished { status, log } = check(lab, arguments).await?;
    ensure!(status.code() == Some(code), "`{arguments}` ended with {status}:\n{log}");
    Ok(log)
}

async fn report(lab: &Lab, arguments: &str, code: i32) -> Result<Value> {
    let log = text(lab, &format!("-o json {arguments}"), code).await?;
    serde_json::from_str(&log).with_context(|| log.clone())
}

/// For each item of `list`, its values at these JSON pointers, with spaces between them.
fn rows(list: &Value, pointers: &[&str]) -> Vec<String> {
    let cell = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    let row = |item: &Value| {
        let cells = pointers.iter().map(|it| cell(item.pointer(it).unwrap_or(&Value::Null)));
        cells.collect::<Vec<_>>().join(" ")
    };
    list.as_array().into_iter().flatten().map(row).collect()
}
