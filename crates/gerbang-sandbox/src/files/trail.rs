//! Resolves a path, and keeps what was passed on the way, so that it can be spelled the same in the sandbox.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Component, Path, PathBuf};

/// The kernel's own limit.
const MOST_LINKS: usize = 40;

#[derive(Debug, Default)]
pub struct Trail {
    /// Each link, and its target as written.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// Folders that must be there, though nothing in them is shown.
    pub folders: BTreeSet<PathBuf>,
}

/// A path with no link in it.
#[derive(Clone, Debug)]
pub struct Found {
    pub path: PathBuf,
    pub shape: Shape,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Folder,
    File,
    Missing,
}

impl Trail {
    /// `path` is absolute, and need not exist.
    pub fn follow(&mut self, path: &Path) -> io::Result<Found> {
        let mut found = Found { path: "/".into(), shape: Shape::Folder };
        self.step(&mut found, path, &mut 0)?;
        Ok(found)
    }

    pub fn existing(&mut self, path: &Path) -> Option<PathBuf> {
        self.follow(path).ok().filter(|found| found.shape != Shape::Missing).map(|found| found.path)
    }

    fn step(&mut self, at: &mut Found, path: &Path, links: &mut usize) -> io::Result<()> {
        for part in path.components() {
            match part {
                Component::CurDir | Component::Prefix(_) => continue,
                Component::ParentDir => {
                    self.folders.insert(at.path.clone());
                    at.path.pop();
                }
                Component::RootDir | Component::Normal(_) => at.path.push(part),
            }
            at.shape = match at.path.symlink_metadata() {
                Ok(link) if link.is_symlink() => {
                    *links += 1;
                    if *links > MOST_LINKS {
                        return Err(rustix::io::Errno::LOOP.into());
                    }
                    let target = at.path.read_link()?;
                    self.links.insert(at.path.clone(), target.clone());
                    at.path.pop();
                    at.shape = Shape::Folder;
                    self.step(at, &target, links)?;
                    at.shape
                }
                Ok(folder) if folder.is_dir() => Shape::Folder,
                Ok(_) => Shape::File,
                Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                    Shape::Missing
                }
                Err(error) => return Err(error),
            };
        }
        Ok(())
    }
}
