//! The first program in a sandbox. It hands out the listeners, gives up what is left to give, and becomes the command.

use std::fs::File;
use std::io::{self, Write};
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{PidfdFlags, Resource, Rlimit, getpid, getrlimit, pidfd_open, setrlimit, setsid};

use super::channel::{self, Orders, Readiness};
use super::filter;

/// As a shell's, for a command that cannot be run.
const CANNOT_RUN: u8 = 126;

/// Returns an exit code, and only if the command did not start.
pub fn stage() -> u8 {
    let Ok((orders, [stdin, stdout, stderr])) = get_ready() else { return CANNOT_RUN };
    let mut command = Command::new(&orders.program);
    command.args(&orders.args).env_clear().envs(orders.env).stdin(stdin).stdout(stdout).stderr(stderr);
    let error = command.exec();
    let fix = "If it needs an interpreter or a library outside the system's folders, grant that with `read`";
    _ = writeln!(io::stderr(), "gerbang: {} cannot start in the sandbox: {error}. {fix}", orders.program.display());
    CANNOT_RUN
}

fn get_ready() -> io::Result<(Orders, [OwnedFd; 3])> {
    let channel = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (orders, stdio) = channel::receive(&channel)?;
    match confine(&orders) {
        Ok(handed) => channel::send(&channel, &Readiness::Ok(()), &Vec::from_iter(handed.iter().map(AsFd::as_fd)))?,
        Err(error) => {
            channel::send(&channel, &Readiness::Err(error.to_string()), &[])?;
            return Err(error);
        }
    }
    // Gerbang checks the mounts first. If it has died, nothing runs.
    channel::receive::<()>(&channel)?;
    Ok((orders, stdio.try_into().map_err(|_| io::ErrorKind::InvalidData)?))
}

fn confine(orders: &Orders) -> io::Result<Vec<OwnedFd>> {
    let mut handed = vec![File::open("/")?.into(), pidfd_open(getpid(), PidfdFlags::empty())?];
    for address in &orders.listen {
        handed.push(TcpListener::bind(address)?.into());
    }
    setsid()?;
    // Not the address space, of which Node reserves far more than it uses. The one more process is bubblewrap's init.
    for (resource, most) in
        [(Resource::Data, orders.memory), (Resource::Nproc, orders.processes + 1), (Resource::Core, 0)]
    {
        let most = Some(getrlimit(resource).maximum.map_or(most, |already| already.min(most)));
        setrlimit(resource, Rlimit { current: most, maximum: most })?;
    }
    close_inherited()?;
    filter::install().map_err(|error| io::Error::other(format!("system calls cannot be filtered: {error}")))?;
    Ok(handed)
}

/// A file or socket that Gerbang's own parent left open would be a way out.
#[allow(unsafe_code, reason = "no safe call reaches descriptors that nothing in this program owns")]
fn close_inherited() -> io::Result<()> {
    // SAFETY: it takes no pointer, and with this flag it closes nothing before the program is replaced.
    let result = unsafe { libc::syscall(libc::SYS_close_range, 3_u32, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
