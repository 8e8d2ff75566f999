//! Holds one connection to the caps on its bytes, its silence and its age.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use gerbang_core::config::EgressSettings;
use gerbang_core::egress::Destination;
use gerbang_core::time::spell;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep_until};

/// A program's connection, which fails once it has carried too much.
pub(super) struct Metered {
    stream: TcpStream,
    pub meter: Meter,
}

#[derive(Clone)]
pub(super) struct Meter(Arc<Mutex<Reading>>);

struct Reading {
    to: Destination,
    /// `None` once it is overdrawn.
    bytes_left: Option<usize>,
    active: Instant,
}

impl Metered {
    pub fn new(stream: TcpStream, to: Destination, settings: &EgressSettings) -> Self {
        let reading = Reading { to, bytes_left: Some(settings.transfer), active: Instant::now() };
        Self { stream, meter: Meter(Arc::new(Mutex::new(reading))) }
    }
}

impl Meter {
    pub fn to(&self) -> Destination {
        self.0.lock().to.clone()
    }

    pub fn leads_to(&self, to: &Destination) {
        self.0.lock().to = to.clone();
    }

    /// Runs the connection's `work`. The error names the cap that ended it.
    pub async fn watch(&self, settings: &EgressSettings, work: impl Future<Output = ()>) -> Result<(), String> {
        let end = Instant::now() + settings.lifetime;
        let idle = async {
            let due = || self.0.lock().active + settings.idle;
            while due() > Instant::now() {
                sleep_until(due()).await;
            }
        };
        tokio::select! {
            () = work => match self.0.lock().bytes_left {
                Some(_) => Ok(()),
                None => Err(format!("carried more than {} bytes (egress.transfer)", settings.transfer)),
            },
            () = idle => Err(format!("was silent for {} (egress.idle)", spell(settings.idle))),
            () = sleep_until(end) => Err(format!("was open for {} (egress.lifetime)", spell(settings.lifetime))),
        }
    }

    fn count(&self, bytes: usize) -> io::Result<usize> {
        let mut reading = self.0.lock();
        reading.active = Instant::now();
        reading.bytes_left = reading.bytes_left.and_then(|left| left.checked_sub(bytes));
        reading.bytes_left.map(|_| bytes).ok_or(io::ErrorKind::QuotaExceeded.into())
    }
}

impl AsyncRead for Metered {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let before = buf.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(cx, buf))?;
        Poll::Ready(self.meter.count(buf.filled().len() - before).map(drop).inspect_err(|_| buf.set_filled(before)))
    }
}

impl AsyncWrite for Metered {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(buf)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = ready!(Pin::new(&mut self.stream).poll_write_vectored(cx, bufs))?;
        Poll::Ready(self.meter.count(written))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
