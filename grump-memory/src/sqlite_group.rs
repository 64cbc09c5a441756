//! Writes that wait at the same time share one transaction, and so one sync.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use rusqlite::{Connection, TransactionBehavior};
use tokio::sync::oneshot;

/// A write that waits for its turn. If its owner drops it before then, it never runs.
pub(crate) struct Waiting(#[expect(dead_code, reason = "it is only kept alive")] Arc<Slot>);

type Slot = Mutex<Option<Box<dyn Write>>>;

/// The writes that wait, in order.
#[derive(Debug, Default)]
pub(crate) struct Group(Mutex<Vec<Weak<Slot>>>);

trait Write: Send {
    fn run(&mut self, connection: &Connection) -> rusqlite::Result<()>;

    /// Tells its owner how the transaction ended.
    fn finish(self: Box<Self>, committed: rusqlite::Result<()>);
}

struct Job<F, T> {
    work: F,
    value: Option<T>,
    reply: oneshot::Sender<rusqlite::Result<T>>,
}

impl<F: FnMut(&Connection) -> rusqlite::Result<T> + Send, T: Send> Write for Job<F, T> {
    fn run(&mut self, connection: &Connection) -> rusqlite::Result<()> {
        self.value = Some((self.work)(connection)?);
        Ok(())
    }

    fn finish(self: Box<Self>, committed: rusqlite::Result<()>) {
        let Self { work, value, reply } = *self;
        // What it holds, such as a lock, is free by the time that its owner hears.
        drop(work);
        if let Some(result) = committed.map(|()| value).transpose() {
            _ = reply.send(result);
        }
    }
}

impl Group {
    /// The result comes once the write is committed. `work` runs again if a neighbour fails.
    pub(crate) fn add<T: Send + 'static>(
        &self,
        work: impl FnMut(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> (Waiting, oneshot::Receiver<rusqlite::Result<T>>) {
        let (reply, result) = oneshot::channel();
        let slot: Arc<Slot> = Arc::new(Mutex::new(Some(Box::new(Job { work, value: None, reply }))));
        lock(&self.0).push(Arc::downgrade(&slot));
        (Waiting(slot), result)
    }

    /// Commits all that wait. Blocks.
    pub(crate) fn flush(&self, connection: &mut Connection) {
        let slots = std::mem::take(&mut *lock(&self.0));
        let mut writes: Vec<_> = slots.iter().filter_map(|slot| lock(&*slot.upgrade()?).take()).collect();
        // One write's failure must not be another's, so after any they go one by one.
        let is_done = writes.len() > 1 && commit(connection, &mut writes).is_ok();
        for mut write in writes {
            let committed = if is_done { Ok(()) } else { commit(connection, std::slice::from_mut(&mut write)) };
            write.finish(committed);
        }
    }
}

fn commit(connection: &mut Connection, writes: &mut [Box<dyn Write>]) -> rusqlite::Result<()> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for write in writes {
        write.run(&transaction)?;
    }
    transaction.commit()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
