//! Questions that only the compiler's thread can answer, since it alone holds the model.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::timeout;

use super::Pipeline;
use super::inbox::Inbox;

/// Less than the commands wait by default, so that they can tell the cause.
const PATIENCE: Duration = Duration::from_secs(8);

pub(super) type Question = Box<dyn FnOnce(&Pipeline) + Send>;

/// Puts questions to a [`Pipeline`], which answers them between batches.
#[derive(Clone)]
pub struct Inquirer(pub(super) Arc<Inbox>);

/// Too many questions are waiting, or one has waited too long.
#[derive(Debug, thiserror::Error)]
#[error("the compiler is too busy to answer; try again")]
pub struct Busy;

impl Inquirer {
    /// Runs `question` on the compiler's thread, where it holds up every route change: take what is
    /// needed, and sort or format it afterwards.
    pub async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&Pipeline) -> T + Send + 'static,
    ) -> Result<T, Busy> {
        let (reply, answer) = oneshot::channel();
        self.0.ask(Box::new(move |pipeline| {
            if !reply.is_closed() {
                _ = reply.send(question(pipeline));
            }
        }))?;
        timeout(PATIENCE, answer).await.ok().and_then(Result::ok).ok_or(Busy)
    }

    /// For how long the oldest event has waited for the compiler. This asks it nothing.
    pub fn backlog(&self) -> Duration {
        self.0.backlog()
    }
}
