//! Questions that only the compiler's thread can answer, since it alone holds the model.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::Pipeline;
use super::inbox::Inbox;

pub(super) type Question = Box<dyn FnOnce(&Pipeline) + Send>;

/// Puts questions to a [`Pipeline`], which answers them between batches.
#[derive(Clone)]
pub struct Inquirer(pub(super) Arc<Inbox>);

/// Too many questions are waiting.
#[derive(Debug, thiserror::Error)]
#[error("the compiler has too many questions waiting; try again")]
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
        answer.await.map_err(|_| Busy)
    }
}
