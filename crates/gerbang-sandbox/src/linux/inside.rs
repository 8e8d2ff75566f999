//! Looks into a sandbox from outside.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Dir, Mode, OFlags, ResolveFlags, Statx, StatxAttributes, StatxFlags, openat, openat2};
use rustix::io::Errno;

use crate::files::{Access, View};

pub struct Inside {
    root: OwnedFd,
    proc: OwnedFd,
}

/// Of all its processes but bubblewrap's init.
#[derive(Default)]
pub struct Usage {
    pub threads: usize,
    pub memory: usize,
}

impl Inside {
    pub fn new(root: OwnedFd) -> io::Result<Self> {
        Ok(Self { proc: openat(&root, "proc", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?, root })
    }

    /// Bubblewrap follows links, and another sandbox in the same folder may have swapped one in since the survey.
    pub fn verify(&self, view: &View) -> io::Result<()> {
        let identity = |file: &Statx| (file.stx_dev_major, file.stx_dev_minor, file.stx_ino);
        let is_right = |path: &Path, access: Access| match (self.look(path), access) {
            (Ok(inner), Access::Read | Access::Write) => {
                is_mount(&inner) && look(CWD, path).is_ok_and(|outer| identity(&outer) == identity(&inner))
            }
            (inner, _) => inner.is_ok_and(|inner| is_mount(&inner)),
        };
        view.mounts.iter().find(|(path, access)| !is_right(path, **access)).map_or(Ok(()), |(path, _)| {
            Err(io::Error::other(format!("{} changed while it was being mounted. Try again", path.display())))
        })
    }

    /// Whether it is there without a mount of its own. A mount is lost when its file is replaced from outside.
    pub fn is_exposed(&self, path: &Path) -> bool {
        let is_exposed = || match self.look(path) {
            Ok(file) => !is_mount(&file),
            Err(error) => !matches!(error, Errno::NOENT | Errno::NOTDIR),
        };
        // The first look may have crossed the sandbox's end, when all its mounts go.
        is_exposed() && is_exposed()
    }

    pub fn usage(&self) -> Usage {
        let mut usage = Usage::default();
        for entry in Dir::read_from(&self.proc).into_iter().flatten().map_while(Result::ok) {
            let Some(id) = entry.file_name().to_str().ok().and_then(|name| name.parse::<u32>().ok()) else { continue };
            let status = openat(&self.proc, format!("{id}/status"), OFlags::CLOEXEC, Mode::empty()).ok();
            let mut bytes = Vec::new();
            if status.is_some_and(|status| id != 1 && io::copy(&mut File::from(status), &mut bytes).is_ok()) {
                // A process may give itself a name that is not UTF-8.
                let status = String::from_utf8_lossy(&bytes);
                let kibibytes = ["RssAnon:", "RssShmem:", "VmSwap:"].iter().filter_map(|name| field(&status, name));
                usage.memory += kibibytes.sum::<usize>() * 1024;
                usage.threads += field(&status, "Threads:").unwrap_or(1);
            }
        }
        usage
    }

    fn look(&self, path: &Path) -> Result<Statx, Errno> {
        look(&self.root, path.strip_prefix("/").unwrap_or(path))
    }
}

/// A number in one of the tables of `/proc`.
pub fn field(table: &str, name: &str) -> Option<usize> {
    table.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}

/// It opens nothing for reading, since closing the store's file would drop SQLite's locks on it.
fn look(from: impl AsFd, path: &Path) -> Result<Statx, Errno> {
    let file = openat2(from, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)?;
    rustix::fs::statx(file, "", AtFlags::EMPTY_PATH, StatxFlags::INO)
}

fn is_mount(file: &Statx) -> bool {
    file.stx_attributes.contains(StatxAttributes::MOUNT_ROOT)
}
