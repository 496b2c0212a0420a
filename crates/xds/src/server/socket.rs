//! A socket that reads a bounded amount in each round, and writes many frames at once.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// The bytes read before the streams get to parse them. HTTP/2 keeps for good the room that its
/// longest queue of frames took.
const READ_PER_ROUND: usize = 32 * 1024;
/// The most that is held back. HTTP/2 would make a system call for each frame of 256 bytes or more.
const WRITE_AT: usize = 64 * 1024;

/// Controls a [`Socket`] that HTTP/2 owns.
#[derive(Default)]
pub struct Valve {
    read: AtomicUsize,
    /// Nothing is read. Whoever set this wakes the task.
    paused: AtomicBool,
    corked: AtomicBool,
    holding: AtomicBool,
}

impl Valve {
    /// Allows more reading or none, and holds back what is written from now on.
    pub fn begin_round(&self, may_read: bool) {
        self.paused.store(!may_read, Relaxed);
        self.read.store(0, Relaxed);
        self.corked.store(true, Relaxed);
    }

    /// Lets the next flush through, and says whether one is needed.
    pub fn uncork(&self) -> bool {
        self.corked.store(false, Relaxed);
        self.holding.load(Relaxed)
    }
}

pub struct Socket<T> {
    io: T,
    valve: Arc<Valve>,
    held: Vec<u8>,
    /// How much of `held` is written.
    written: usize,
}

impl<T: AsyncWrite + Unpin> Socket<T> {
    pub fn new(io: T, valve: Arc<Valve>) -> Self {
        Self { io, valve, held: Vec::new(), written: 0 }
    }

    fn poll_drain(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while self.written < self.held.len() {
            match ready!(Pin::new(&mut self.io).poll_write(cx, &self.held[self.written..]))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count => self.written += count,
            }
        }
        self.held.clear();
        self.written = 0;
        Poll::Ready(Ok(()))
    }
}

impl<T: AsyncRead + Unpin> AsyncRead for Socket<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.valve.paused.load(Relaxed) {
            return Poll::Pending;
        } else if self.valve.read.load(Relaxed) >= READ_PER_ROUND {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.io).poll_read(cx, buffer))?;
        self.valve.read.fetch_add(buffer.filled().len() - before, Relaxed);
        Poll::Ready(Ok(()))
    }
}

impl<T: AsyncWrite + Unpin> AsyncWrite for Socket<T> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        if self.held.len() == WRITE_AT {
            ready!(self.poll_drain(cx))?;
        }
        let held = &mut self.held;
        let part = &bytes[..bytes.len().min(WRITE_AT - held.len())];
        // More than one ordinary response is likely to fill it.
        if held.len() + part.len() > 1024 {
            held.reserve_exact(WRITE_AT - held.len());
        }
        held.extend_from_slice(part);
        self.valve.holding.store(true, Relaxed);
        Poll::Ready(Ok(part.len()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if !self.valve.corked.load(Relaxed) && self.valve.holding.load(Relaxed) {
            ready!(self.poll_drain(cx))?;
            self.held = Vec::new();
            ready!(Pin::new(&mut self.io).poll_flush(cx))?;
            self.valve.holding.store(false, Relaxed);
        }
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_drain(cx))?;
        Pin::new(&mut self.io).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex, repeat};

    use super::*;

    #[tokio::test]
    async fn writes_are_held_until_uncorked_or_full_and_survive_a_slow_reader() {
        let ((near, mut far), valve) = (duplex(1000), Arc::new(Valve::default()));
        let mut socket = Socket::new(near, valve.clone());
        let bytes: Vec<_> = (0..200_000).map(|n| (n % 251) as u8).collect();
        valve.begin_round(true);
        socket.write_all(&bytes[..300]).await.unwrap();
        socket.flush().await.unwrap();
        assert!(far.read_u8().now_or_never().is_none() && valve.uncork());
        socket.flush().await.unwrap();
        assert!(!valve.uncork() && socket.held.capacity() == 0);

        valve.begin_round(true);
        let write = async {
            socket.write_all(&bytes[300..]).await.unwrap();
            assert_eq!(socket.held.capacity(), WRITE_AT);
            socket.shutdown().await.unwrap();
        };
        let mut read = Vec::new();
        tokio::join!(write, far.read_to_end(&mut read)).1.unwrap();
        assert!(read == bytes);
    }

    #[test]
    fn a_round_reads_only_its_share() {
        let valve = Arc::new(Valve::default());
        let mut socket = Socket::new(tokio::io::join(repeat(0), Vec::new()), valve.clone());
        for (may_read, share) in [(true, READ_PER_ROUND), (false, 0), (true, READ_PER_ROUND)] {
            valve.begin_round(may_read);
            let reads = (0..100).map_while(|_| socket.read(&mut [0; 1024]).now_or_never()?.ok());
            assert_eq!(reads.sum::<usize>(), share);
        }
    }
}
