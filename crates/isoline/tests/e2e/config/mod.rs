//! The configuration file, ContourConfiguration and the commands around `serve`.

mod access_log;
mod commands;
mod metrics;
mod object;
mod traffic;

use std::net::Ipv4Addr;

use isoline_lab::{Certificate, DEADLINE, Lab, Result, manifest};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::files::Site;
use crate::support::{self, ISOLINE, POD_PORT, root, secure_root};

/// Serves `web.test` over HTTP and `secure.test` over HTTPS, with this configuration file.
async fn serve(lab: &Lab, file: &str, flags: &[&str]) -> Result<Site> {
    let secret = manifest::tls_secret("tls", &Certificate::self_signed(&["secure.test"])?);
    let hosts = root("web", "web.test", "a") + &secure_root("secure", "secure.test", "tls", "b");
    let objects = lab.write("objects.yaml", support::services("default") + &secret + &hosts)?;
    let serve = lab.isoline(ISOLINE).args(["--insecure", "-c"]).arg(lab.write("c.yaml", file)?);
    let isoline = serve.from(objects).args(flags).start().await?;
    let bootstrap = lab.bootstrap(ISOLINE, &[]).await?;
    let envoy = lab.spawn_envoy(&bootstrap, &["--file-flush-interval-msec", "20"]).await?;
    envoy.ready().await?;
    support::nothing_rejected(&envoy).await?;
    Ok(Site { isoline, envoy, pods: lab.backend(POD_PORT).await? })
}

/// Sends `text` to Envoy's HTTP port, and returns all that comes back until Envoy hangs up.
async fn exchange(text: &str) -> Result<String> {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, 8080)).await?;
    stream.write_all(text.as_bytes()).await?;
    let mut answer = Vec::new();
    // A reset is one way to hang up.
    _ = tokio::time::timeout(DEADLINE, stream.read_to_end(&mut answer)).await?;
    Ok(String::from_utf8_lossy(&answer).into())
}
