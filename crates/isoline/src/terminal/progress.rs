//! A line on standard error that shows that a long read goes on.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{clean, is_interactive};

/// Work that ends sooner than one beat shows nothing.
const BEAT: Duration = Duration::from_millis(250);
/// A line that wraps cannot be erased.
const MOST_LETTERS: usize = 68;
const ERASE_LINE: &str = "\r\x1b[K";

/// Says what is going on, and for how long, if standard error is a terminal. Dropping it erases
/// the line, so drop it before printing the answer.
#[derive(Debug)]
pub struct Progress {
    doing: Arc<Mutex<String>>,
    painter: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl Progress {
    /// Starts with a text such as "Reading the cluster".
    pub fn start(doing: impl Display) -> Self {
        let doing = Arc::new(Mutex::new(doing.to_string()));
        let painter = is_interactive(&io::stderr()).then(|| {
            let (stop, stopped) = mpsc::channel();
            let doing = doing.clone();
            let thread = thread::Builder::new().spawn(move || paint(&doing, &stopped));
            Some((stop, thread.ok()?))
        });
        Self { doing, painter: painter.flatten() }
    }

    /// Replaces the text. Cheap enough to call for each object.
    pub fn set(&self, doing: impl Display) {
        if self.painter.is_some() {
            *self.doing.lock() = doing.to_string();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.painter.take() {
            drop(stop);
            _ = thread.join();
        }
    }
}

fn paint(doing: &Mutex<String>, stopped: &mpsc::Receiver<()>) {
    let began = Instant::now();
    let mut painted = false;
    while stopped.recv_timeout(BEAT) == Err(RecvTimeoutError::Timeout) {
        let text: String = clean(&doing.lock()).chars().take(MOST_LETTERS).collect();
        let line = format!("{ERASE_LINE}{text} ({} s)", began.elapsed().as_secs());
        painted |= io::stderr().write_all(line.as_bytes()).is_ok();
    }
    if painted {
        _ = io::stderr().write_all(ERASE_LINE.as_bytes());
    }
}
