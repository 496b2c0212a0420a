//! What only the sharded layout has. The traffic tests in `files` run on both layouts.

mod certificates;
mod routes;

use isoline_lab::manifest::tls_secret;
use isoline_lab::{Certificate, Lab, Result};

use crate::files::Site;
use crate::support::{SHARDED, secure_root};

async fn sharded(lab: &Lab, manifests: &str) -> Result<Site> {
    Site::start(lab, manifests, &[SHARDED]).await
}

/// `<name>.test` with a Secret called `name`.
fn secure(name: &str, service: &str) -> Result<String> {
    let host = format!("{name}.test");
    let secret = tls_secret(name, &Certificate::self_signed(&[&host])?);
    Ok(secret + &secure_root(name, &host, name, service))
}

/// A [`secure`] host whose TLS settings give it a chain of its own.
fn strict(name: &str, service: &str) -> Result<String> {
    Ok(secure(name, service)?
        .replace("{secretName:", "{minimumProtocolVersion: '1.3', secretName:"))
}
