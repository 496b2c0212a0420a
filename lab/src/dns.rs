//! A name server for IPv4 addresses.

use std::net::Ipv4Addr;

use anyhow::Result;
use tokio::net::UdpSocket;

const HEADER: usize = 12;
const ADDRESS_IN_INTERNET: [u8; 4] = [0, 1, 0, 1];
const NO_SUCH_NAME: u8 = 3;

/// Answers from `lookup`, which gets names in lower case and with the final dot.
pub(crate) async fn serve(
    socket: UdpSocket,
    lookup: impl Fn(&str) -> Option<Vec<Ipv4Addr>>,
) -> Result<()> {
    let mut query = [0; 1500];
    loop {
        let (length, client) = socket.recv_from(&mut query).await?;
        if let Some(response) = respond(&query[..length], &lookup) {
            // A pod may be gone by now.
            let _ = socket.send_to(&response, client).await;
        }
    }
}

/// RFC 1035, section 4.1.
fn respond(query: &[u8], lookup: impl Fn(&str) -> Option<Vec<Ipv4Addr>>) -> Option<Vec<u8>> {
    let (mut name, mut at) = (String::new(), HEADER);
    while let length @ 1.. = usize::from(*query.get(at)?) {
        name += &String::from_utf8_lossy(query.get(at + 1..at + 1 + length)?).to_lowercase();
        name.push('.');
        at += 1 + length;
    }
    let question = query.get(HEADER..at + 5)?;
    let found = lookup(&name);
    let code = if found.is_some() { 0 } else { NO_SUCH_NAME };
    let addresses = found.filter(|_| question.ends_with(&ADDRESS_IN_INTERNET)).unwrap_or_default();
    let counts = [0, 1, 0, addresses.len().try_into().ok()?, 0, 0, 0, 0];
    let mut response = [&query[..2], &[0x85, 0x80 | code], &counts, question].concat();
    for address in addresses {
        let (same_name, one_minute, length) = ([0xc0, 12], [0, 0, 0, 60], [0, 4]);
        let parts: [&[u8]; 5] =
            [&same_name, &ADDRESS_IN_INTERNET, &one_minute, &length, &address.octets()];
        response.extend(parts.concat());
    }
    Some(response)
}
