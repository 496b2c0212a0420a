//! The receiving half of a gRPC stream.

use anyhow::{Result, bail, ensure};
use bytes::{Buf, Bytes};
use h2::RecvStream;
use h2::client::ResponseFuture;

/// A gRPC message follows a compression flag and a length.
pub const PREFIX: usize = 5;

pub enum Inbound {
    Opening(ResponseFuture),
    Open { body: RecvStream, unread: Bytes },
}

impl Inbound {
    /// The next whole message. The end of the stream is an error.
    pub async fn next(self) -> Result<(Self, Vec<u8>)> {
        let (mut body, mut unread) = match self {
            Self::Open { body, unread } => (body, unread),
            Self::Opening(head) => {
                let response = head.await?;
                let refused = response.status() != 200 || response.body().is_end_stream();
                ensure!(!refused, "the server refused the stream: {:?}", response.headers());
                (response.into_body(), Bytes::new())
            }
        };
        let prefix = read(&mut body, &mut unread, PREFIX).await?;
        let mut prefix = prefix.as_slice();
        ensure!(prefix.get_u8() == 0, "the server sent a compressed message");
        let message = read(&mut body, &mut unread, prefix.get_u32() as usize).await?;
        Ok((Self::Open { body, unread }, message))
    }
}

async fn read(body: &mut RecvStream, unread: &mut Bytes, length: usize) -> Result<Vec<u8>> {
    let mut content = Vec::with_capacity(length);
    while content.len() < length {
        if unread.is_empty() {
            let Some(chunk) = body.data().await.transpose()? else {
                bail!("the server ended the stream: {:?}", body.trailers().await?);
            };
            body.flow_control().release_capacity(chunk.len())?;
            *unread = chunk;
        }
        content.extend_from_slice(&unread.split_to(unread.len().min(length - content.len())));
    }
    Ok(content)
}
