//! The owner of the manager's long-running tasks.

use tokio::task::{JoinError, JoinSet};

/// Tasks that are meant to run for ever. Dropping this aborts them.
#[derive(Default)]
pub struct Tasks(JoinSet<&'static str>);

impl Tasks {
    pub fn spawn<T>(&mut self, name: &'static str, task: impl Future<Output = T> + Send + 'static) {
        self.0.spawn(async move {
            task.await;
            name
        });
    }

    /// Waits for any task to end, and returns its name.
    pub async fn next_ended(&mut self) -> Option<Result<&'static str, JoinError>> {
        self.0.join_next().await
    }
}
