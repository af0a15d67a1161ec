//! The owner of the long-running tasks on one of the manager's threads.

use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;
use tokio::task::{JoinError, JoinSet};

/// Tasks that are meant to run for ever. Dropping this aborts them.
pub struct Tasks {
    running: JoinSet<&'static str>,
    runtime: Handle,
    /// A thread that was started for these tasks ends when this is dropped.
    _keeps_thread: Option<oneshot::Sender<()>>,
}

impl Tasks {
    pub fn on_this_thread() -> Self {
        Self { running: JoinSet::new(), runtime: Handle::current(), _keeps_thread: None }
    }

    pub fn on_new_thread(name: &str) -> std::io::Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        let (keeps_thread, dropped) = oneshot::channel();
        // Objects may be nested 127 levels deep, and an unoptimised build needs a large stack for those.
        std::thread::Builder::new().name(name.into()).stack_size(8 << 20).spawn(move || {
            _ = runtime.block_on(dropped);
            runtime.shutdown_background();
        })?;
        Ok(Self { running: JoinSet::new(), runtime: handle, _keeps_thread: Some(keeps_thread) })
    }

    /// Returns the runtime of these tasks. A client or a listener is driven by the one that it is made in.
    pub fn runtime(&self) -> &Handle {
        &self.runtime
    }

    pub fn spawn<T>(&mut self, name: &'static str, task: impl Future<Output = T> + Send + 'static) {
        let named = async move {
            task.await;
            name
        };
        self.running.spawn_on(named, &self.runtime);
    }

    /// Waits for any task to end, and returns its name.
    pub async fn next_ended(&mut self) -> Option<Result<&'static str, JoinError>> {
        self.running.join_next().await
    }
}
