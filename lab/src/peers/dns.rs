//! The lab's name server. It knows `a.pods.test`, `b.pods.test` and `c.pods.test`, over IPv4.

use std::net::Ipv4Addr;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use tokio::net::UdpSocket;
use tokio::task::JoinSet;

use super::PODS;
use crate::Lab;

const RESOLVER_FILE: &str = "/etc/resolv.conf";
const HEADER: usize = 12;
const ADDRESS_IN_INTERNET: [u8; 4] = [0, 1, 0, 1];
const NO_SUCH_NAME: u8 = 3;

pub(super) async fn start(lab: &Lab) -> Result<JoinSet<Result<()>>> {
    // The mount is private to the lab. Without the file, resolvers ask this address anyway.
    if Path::new(RESOLVER_FILE).exists() {
        let ours = lab.write("resolv.conf", "nameserver 127.0.0.1\n")?;
        let mut mount = Command::new("mount");
        let mounted = lab.spawn("mount", mount.arg("--bind").arg(ours).arg(RESOLVER_FILE))?;
        let mounted = mounted.wait().await?;
        ensure!(mounted.status.success(), "cannot mount {RESOLVER_FILE}: {}", mounted.log);
    }
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 53)).await?;
    let mut task = JoinSet::new();
    task.spawn(async move {
        let mut query = [0; 1500];
        loop {
            let (length, client) = socket.recv_from(&mut query).await?;
            if let Some(response) = respond(&query[..length]) {
                socket.send_to(&response, client).await?;
            }
        }
    });
    Ok(task)
}

/// RFC 1035, section 4.1.
fn respond(query: &[u8]) -> Option<Vec<u8>> {
    let (mut name, mut at) = (String::new(), HEADER);
    while let length @ 1.. = usize::from(*query.get(at)?) {
        name += &String::from_utf8_lossy(query.get(at + 1..at + 1 + length)?).to_lowercase();
        name.push('.');
        at += 1 + length;
    }
    let question = query.get(HEADER..at + 5)?;
    let pod = PODS.iter().find(|(pod, _)| name == format!("{pod}.pods.test."));
    let address = pod.filter(|_| question.ends_with(&ADDRESS_IN_INTERNET));
    let code = if pod.is_some() { 0 } else { NO_SUCH_NAME };
    let counts = [0, 1, 0, address.is_some().into(), 0, 0, 0, 0];
    let mut response = [&query[..2], &[0x85, 0x80 | code], &counts, question].concat();
    if let Some((_, address)) = address {
        let (same_name, one_minute, length) = ([0xc0, 12], [0, 0, 0, 60], [0, 4]);
        let parts: [&[u8]; 5] =
            [&same_name, &ADDRESS_IN_INTERNET, &one_minute, &length, &address.octets()];
        response.extend(parts.concat());
    }
    Some(response)
}
