//! Writes lines to a pipe. When the other end stops reading, senders wait and nothing piles up.

use std::sync::Arc;

use tokio::io::{AsyncWrite, AsyncWriteExt, BufWriter};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::delivery::{Signing, Slip, Tray};

/// Bytes that may be queued. A larger message takes all the room by itself.
const ROOM: u32 = 1 << 20;

#[derive(Clone)]
pub struct Outbox {
    queue: mpsc::UnboundedSender<(Vec<u8>, Vec<Slip>, OwnedSemaphorePermit)>,
    room: Arc<Semaphore>,
}

/// The line was not written.
#[derive(Debug)]
pub struct Closed;

impl Outbox {
    /// The outbox, and the work of emptying it, which ends when a write fails or every clone is dropped.
    pub fn new(pipe: impl AsyncWrite + Unpin) -> (Self, impl Future<Output = ()>) {
        let (queue, mut queued) = mpsc::unbounded_channel::<(Vec<u8>, Vec<Slip>, OwnedSemaphorePermit)>();
        let write = async move {
            let tray = Tray::default();
            let mut pipe = BufWriter::with_capacity(32 * 1024, Signing::new(pipe, tray.clone()));
            let mut batch = Vec::new();
            while queued.recv_many(&mut batch, 256).await > 0 {
                for (line, slips, _) in &mut batch {
                    pipe.write_all(line).await?;
                    if !slips.is_empty() {
                        // Its caller may read it before the lines behind it have been written.
                        tray.add(std::mem::take(slips));
                        pipe.flush().await?;
                    }
                }
                pipe.flush().await?;
                batch.clear();
            }
            std::io::Result::Ok(())
        };
        (Self { queue, room: Arc::new(Semaphore::new(ROOM as usize)) }, async { _ = write.await })
    }

    /// If this is cancelled, the line was not queued.
    pub async fn send(&self, line: Vec<u8>) -> Result<(), Closed> {
        self.send_with(line, Vec::new()).await
    }

    pub(crate) async fn send_with(&self, mut line: Vec<u8>, slips: Vec<Slip>) -> Result<(), Closed> {
        line.push(b'\n');
        let size = u32::try_from(line.len()).unwrap_or(ROOM).min(ROOM);
        let permit = self.room.clone().acquire_many_owned(size).await.map_err(|_| Closed)?;
        self.queue.send((line, slips, permit)).map_err(|_| Closed)
    }

    /// Waits until the reader has caught up enough for another line.
    pub async fn ready(&self) {
        if self.room.available_permits() == 0 {
            _ = self.room.acquire().await;
        }
    }

    /// Waits until every queued line is written or dropped.
    pub async fn drained(&self) {
        _ = self.room.acquire_many(ROOM).await;
    }
}
