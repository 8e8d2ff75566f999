//! The gateway's stdin and stdout. Tokio's own hand every read and write to another thread, which doubles the
//! latency that a call gains, so the pipes and sockets that clients use are polled directly.

use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::{FileType, fstat};
use rustix::io::ioctl_fionbio;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::unix::pipe::{Receiver, Sender};

pub fn input() -> Box<dyn AsyncRead + Unpin> {
    match pollable(std::io::stdin()).map(Receiver::from_owned_fd_unchecked) {
        Some(Ok(pipe)) => Box::new(pipe),
        _ => Box::new(tokio::io::stdin()),
    }
}

pub fn output() -> Box<dyn AsyncWrite + Unpin + Send> {
    match pollable(std::io::stdout()).map(Sender::from_owned_fd_unchecked) {
        Some(Ok(pipe)) => Box::new(pipe),
        _ => Box::new(tokio::io::stdout()),
    }
}

/// The mode belongs to the pipe, which a shell may go on using.
pub fn restore() {
    _ = ioctl_fionbio(std::io::stdin(), false);
    _ = ioctl_fionbio(std::io::stdout(), false);
}

fn pollable(stream: impl AsFd) -> Option<OwnedFd> {
    let kind = FileType::from_raw_mode(fstat(&stream).ok()?.st_mode);
    let own = stream.as_fd().try_clone_to_owned().ok().filter(|_| matches!(kind, FileType::Fifo | FileType::Socket))?;
    ioctl_fionbio(&own, true).ok().map(|()| own)
}
