//! Whose turn it is within the one task of a connection.
//!
//! HTTP/2 and its streams wake each other at every message. As tasks of their own they would cross
//! threads each time, so they share one, and what they wake while it runs never reaches the runtime.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Wake, Waker};

use parking_lot::Mutex;

/// As a waker, it asks for a round with no stream in particular.
#[derive(Default)]
pub struct Turns(Mutex<State>);

#[derive(Default)]
struct State {
    streams: VecDeque<u32>,
    woken: bool,
    /// Set only while the task is asleep.
    task: Option<Waker>,
}

impl Turns {
    /// Starts a round: HTTP/2 first, and then some streams.
    pub fn begin(&self) {
        let mut state = self.0.lock();
        (state.woken, state.task) = (false, None);
    }

    pub fn next_stream(&self) -> Option<u32> {
        let streams = &mut self.0.lock().streams;
        if streams.is_empty() {
            streams.shrink_to(64);
        }
        streams.pop_front()
    }

    /// Ends a round, and says whether nothing calls for another. If so, `task` is woken for the next.
    pub fn rest(&self, task: &Waker) -> bool {
        let mut state = self.0.lock();
        let is_idle = !state.woken && state.streams.is_empty();
        if is_idle {
            state.task = Some(task.clone());
        }
        is_idle
    }

    fn call(&self, stream: Option<u32>) {
        let mut state = self.0.lock();
        match stream {
            Some(key) => state.streams.push_back(key),
            None => state.woken = true,
        }
        let task = state.task.take();
        drop(state);
        task.into_iter().for_each(Waker::wake);
    }
}

impl Wake for Turns {
    fn wake(self: Arc<Self>) {
        self.call(None);
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.call(None);
    }
}

/// As a waker, it queues one stream, once.
pub struct Ticket {
    turns: Arc<Turns>,
    key: u32,
    queued: AtomicBool,
}

impl Ticket {
    pub fn new(turns: Arc<Turns>, key: u32) -> Arc<Self> {
        Arc::new(Self { turns, key, queued: AtomicBool::new(false) })
    }

    /// The stream has its turn, and needs another if the result is woken.
    pub fn redeem(self: &Arc<Self>) -> Waker {
        self.queued.swap(false, Ordering::AcqRel);
        self.clone().into()
    }
}

impl Wake for Ticket {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.queued.swap(true, Ordering::AcqRel) {
            self.turns.call(Some(self.key));
        }
    }
}
