//! What Gerbang and the first stage tell each other, in turns: a line of JSON, with descriptors.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::net::SocketAddr;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    recvmsg, sendmsg,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const SPACE: usize = rustix::cmsg_space!(ScmRights(128));

/// Comes with the command's stdin, stdout and stderr.
#[derive(Serialize, Deserialize)]
pub struct Orders {
    pub program: OsString,
    pub args: Vec<String>,
    pub env: Vec<(OsString, OsString)>,
    pub listen: Vec<SocketAddr>,
    pub memory: u64,
    pub processes: u64,
}

/// Comes with the sandbox's root folder, the command's process and the listeners.
pub type Readiness = Result<(), String>;

pub fn send(mut channel: &UnixStream, message: &impl Serialize, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !control.push(SendAncillaryMessage::ScmRights(descriptors)) {
        return Err(io::Error::other("there are too many listeners"));
    }
    retry_on_intr(|| sendmsg(channel, &[IoSlice::new(b" ")], &mut control, SendFlags::NOSIGNAL))?;
    channel.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}

pub fn receive<T: DeserializeOwned>(channel: &UnixStream) -> io::Result<(T, Vec<OwnedFd>)> {
    let (mut space, mut line) = ([MaybeUninit::uninit(); SPACE], String::new());
    let mut control = RecvAncillaryBuffer::new(&mut space);
    retry_on_intr(|| recvmsg(channel, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC))?;
    let mut descriptors = Vec::new();
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(received) = message {
            descriptors.extend(received);
        }
    }
    if BufReader::new(channel).read_line(&mut line)? == 0 {
        return Err(io::Error::other("it ended without a word"));
    }
    Ok((serde_json::from_str(&line)?, descriptors))
}
