//! `isoline status`, and the debug page.

mod incident;
mod page;
mod watch;

use std::process::Command;

use isoline_lab::manifest::proxy;
use isoline_lab::{Browser, Envoy, Finished, Lab, Process, Result, Value, ensure, eventually};

use crate::support::ISOLINE;

const FIRST: &str = "--replica=127.0.0.1:6060";
const PAGE: &str = "http://127.0.0.1:6060/";

/// Starts `isoline` with arguments that hold no spaces, and no kubeconfig to find.
fn spawn(lab: &Lab, arguments: &str) -> Result<Process> {
    let mut command = Command::new(ISOLINE);
    lab.spawn("command", command.env_clear().env("HOME", lab.dir()).args(arguments.split(' ')))
}

/// The exit code, and what was printed with single spaces.
async fn run(lab: &Lab, arguments: &str) -> Result<(i32, String)> {
    let Finished { status, log } = spawn(lab, arguments)?.wait().await?;
    let line = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n";
    Ok((status.code().unwrap_or(-1), log.lines().map(line).collect()))
}

async fn json(lab: &Lab, arguments: &str) -> Result<Value> {
    Ok(run(lab, &format!("{arguments} -o json")).await?.1.parse()?)
}

/// Waits until the command exits with `code`, having said all of `parts`.
async fn comes_to_say(lab: &Lab, arguments: &str, code: i32, parts: &[&str]) -> Result<()> {
    eventually(&format!("isoline {arguments} says {parts:?}"), async || {
        let (actual, said) = run(lab, arguments).await?;
        let is_right = actual == code && parts.iter().all(|part| said.contains(part));
        ensure!(is_right, "it exits with {actual}:\n{said}");
        Ok(())
    })
    .await
}

/// Checks that some element which `selector` finds has `text`.
async fn shows(browser: &mut Browser, selector: &str, text: &str) -> Result<()> {
    let all = browser.texts(selector).await?;
    ensure!(all.iter().any(|it| it.contains(text)), "{selector} lacks {text:?}: {all:#?}");
    Ok(())
}

/// An Envoy that refuses [`TOO_LARGE`].
async fn strict_envoy(lab: &Lab, name: &str, flags: &[&str]) -> Result<Envoy> {
    let bootstrap = lab.bootstrap(ISOLINE, flags).await?;
    let envoy = lab.spawn_envoy(&bootstrap, &["--service-node", name]).await?;
    envoy.ready().await?;
    let lower_limit = "/runtime_modify?re2.max_program_size.error_level=60";
    envoy.admin(lower_limit).method("POST").expect(200).await?;
    Ok(envoy)
}

const TOO_LARGE: &str = "/orders/[a-z0-9-]{40}/items";

fn orders(regex: &str) -> String {
    let route = format!("conditions: [{{regex: '{regex}'}}], services: [{{name: b, port: 80}}]");
    proxy("orders", &format!("virtualhost: {{fqdn: orders.test}}\nroutes: [{{{route}}}]"))
}
