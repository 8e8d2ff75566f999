//! Finds out whether an answer reached its caller: it was written whole, and the caller had not given up.

use std::collections::VecDeque;
use std::io::{IoSlice, Result};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// A cancellation this soon after the answer was written has crossed it on the wire.
const CROSSING: Duration = Duration::from_secs(1);
const MOST_RECENT: usize = 1024;

/// Hears what became of an answer.
pub trait Receipt: Send + Sync {
    /// The caller could read it no earlier than this long ago.
    fn delivered(&self, ago: Duration);

    /// The caller had given up, even if the answer was written to it.
    fn missed(&self);
}

/// A receipt on its way with its answer.
#[derive(Clone)]
pub(crate) struct Slip(Arc<Mutex<(Box<dyn Receipt>, State)>>);

#[derive(Clone, Copy)]
enum State {
    Unwritten,
    Written(Instant),
    Void,
}

impl Slip {
    pub fn new(receipt: Box<dyn Receipt>) -> Self {
        Self(Arc::new(Mutex::new((receipt, State::Unwritten))))
    }

    pub fn void(&self) {
        let (receipt, state) = &mut *self.0.lock();
        if state.is_open() {
            *state = State::Void;
            receipt.missed();
        }
    }

    fn sign(&self, written: Instant) {
        if let (receipt, state @ State::Unwritten) = &mut *self.0.lock() {
            *state = State::Written(Instant::now());
            receipt.delivered(written.elapsed());
        }
    }
}

impl State {
    fn is_open(self) -> bool {
        match self {
            Self::Unwritten => true,
            Self::Written(at) => at.elapsed() < CROSSING,
            Self::Void => false,
        }
    }
}

/// A client's answers that a cancellation may still cross, by request id.
#[derive(Default)]
pub(crate) struct Recent(VecDeque<(String, Slip)>);

impl Recent {
    pub fn add(&mut self, id: &str, slip: Slip) {
        while self.0.len() >= MOST_RECENT || self.0.front().is_some_and(|(_, slip)| !slip.0.lock().1.is_open()) {
            self.0.pop_front();
        }
        self.0.push_back((id.to_owned(), slip));
    }

    pub fn cancel(&self, id: &str) {
        self.0.iter().rev().find(|(answered, _)| answered == id).into_iter().for_each(|(_, slip)| slip.void());
    }
}

/// The slips of the answers on one connection.
#[derive(Clone, Default)]
pub(crate) struct Tray(Arc<Mutex<Slips>>);

#[derive(Default)]
struct Slips {
    /// Handed to the writer since it last flushed.
    unwritten: Vec<Slip>,
    last_written: Vec<Slip>,
}

impl Tray {
    pub fn add(&self, slips: Vec<Slip>) {
        self.0.lock().unwritten.extend(slips);
    }

    /// The client has shown that it read the last answer.
    pub fn confirm(&self) {
        self.0.lock().last_written.clear();
    }

    pub fn is_open(&self) -> bool {
        let slips = self.0.lock();
        slips.unwritten.iter().chain(&slips.last_written).any(|slip| slip.0.lock().1.is_open())
    }

    /// The connection broke. A socket that is closed with an answer unread is reset, and that counts.
    pub fn void(&self) {
        let Slips { unwritten, last_written } = std::mem::take(&mut *self.0.lock());
        unwritten.iter().chain(&last_written).for_each(Slip::void);
    }

    fn sign(&self, written: Instant) {
        let mut slips = self.0.lock();
        if !slips.unwritten.is_empty() {
            slips.last_written = std::mem::take(&mut slips.unwritten);
            slips.last_written.iter().for_each(|slip| slip.sign(written));
        }
    }
}

/// A pipe or socket that signs its tray's slips when it is flushed.
pub(crate) struct Signing<T> {
    inner: T,
    tray: Tray,
    /// From just before the write, so that no call which the answer caused can seem to have come before it.
    last_write: Instant,
}

impl<T: AsyncWrite + Unpin> Signing<T> {
    pub fn new(inner: T, tray: Tray) -> Self {
        Self { inner, tray, last_write: Instant::now() }
    }

    fn stamped(&mut self) -> Pin<&mut T> {
        self.last_write = Instant::now();
        Pin::new(&mut self.inner)
    }
}

impl<T: AsyncWrite + Unpin> AsyncWrite for Signing<T> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<Result<usize>> {
        self.stamped().poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<Result<usize>> {
        self.stamped().poll_write_vectored(cx, parts)
    }

    fn is_write_vectored(&self) -> bool {
        self.inner.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        let flushed = Pin::new(&mut self.inner).poll_flush(cx);
        flushed.map_ok(|()| self.tray.sign(self.last_write))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        Pin::new(&mut self.inner).poll_shutdown(cx)
    }
}

impl<T: AsyncRead + Unpin> AsyncRead for Signing<T> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<Result<()>> {
        Pin::new(&mut self.inner).poll_read(cx, buffer).map(|read| read.inspect_err(|_| self.tray.void()))
    }
}
