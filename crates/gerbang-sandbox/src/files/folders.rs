//! Finds the files in a writable folder that run by themselves, and notices new ones.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use gerbang_core::config::Repositories;
use gerbang_core::flow::{Grounds, Place};

use super::trail::Trail;
use crate::Error;

/// Of folders under a granted one.
const DEEPEST: usize = 3;
const MOST_ENTRIES: usize = 200_000;
/// In a repository, what makes Git run a program. `commondir` says where to find the others.
const GIT_ORDERS: [&str; 4] = ["commondir", "config", "config.worktree", "hooks"];

#[derive(Default)]
pub struct Walk {
    pub repositories: Repositories,
    /// To be read-only.
    pub sealed: Vec<PathBuf>,
    pub lookouts: Vec<Lookout>,
    pub entries: usize,
}

/// A mount cannot guard a link, or a name that is not there yet. This can only notice them.
pub struct Lookout {
    pub folder: PathBuf,
    pub watched: Watched,
    /// Each with its target, if it is a link.
    known: BTreeSet<(PathBuf, Option<PathBuf>)>,
    changed: Option<(i64, i64)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Watched {
    Grant,
    Repository,
}

impl Walk {
    pub fn grant(&mut self, folder: &Path) -> Result<(), Error> {
        if is_repository(folder) {
            return self.repository(folder, 0);
        }
        self.lookouts.push(Lookout::new(folder, Watched::Grant));
        self.folder(folder, 0)
    }

    fn folder(&mut self, folder: &Path, depth: usize) -> Result<(), Error> {
        let grounds = Grounds { folders: vec![folder.to_owned()], own_files: Vec::new() };
        let entries = self.list(folder)?;
        if entries.iter().any(|(path, _)| path.ends_with("HEAD")) && is_repository(folder) {
            return self.found_repository(folder);
        }
        for (path, is_folder) in entries {
            if grounds.place(&path) == Place::Covered {
                if is_folder && depth < DEEPEST && !path.ends_with("node_modules") {
                    self.folder(&path, depth + 1)?;
                }
            } else if is_folder && is_repository(&path) {
                self.found_repository(&path)?;
            } else {
                self.seal(&path);
            }
        }
        Ok(())
    }

    fn found_repository(&mut self, folder: &Path) -> Result<(), Error> {
        if self.repositories == Repositories::Write {
            return self.repository(folder, 0);
        }
        // Its hooks may be a link into the working tree.
        [folder, &folder.join("hooks")].into_iter().for_each(|path| self.seal(path));
        Ok(())
    }

    /// One that may be written, with those of its submodules and worktrees.
    fn repository(&mut self, folder: &Path, depth: usize) -> Result<(), Error> {
        let is_one = is_repository(folder);
        if is_one {
            if folder.join("objects").is_dir() {
                _ = std::fs::create_dir(folder.join("hooks"));
            }
            GIT_ORDERS.iter().for_each(|name| self.seal(&folder.join(name)));
            self.lookouts.push(Lookout::new(folder, Watched::Repository));
        }
        for (path, is_folder) in self.list(folder)? {
            match is_folder && (!is_one || path.ends_with("modules") || path.ends_with("worktrees")) {
                true if depth < 16 => self.repository(&path, depth + 1)?,
                true => self.seal(&path),
                false => {}
            }
        }
        Ok(())
    }

    fn list(&mut self, folder: &Path) -> Result<Vec<(PathBuf, bool)>, Error> {
        let Ok(entries) = folder.read_dir() else {
            // Its owner could open it again, once the sandbox has started.
            self.seal(folder);
            return Ok(Vec::new());
        };
        let entries = entries.flatten().take(MOST_ENTRIES + 1);
        let entries: Vec<_> = entries.map(|it| (it.path(), it.file_type().is_ok_and(|kind| kind.is_dir()))).collect();
        self.entries += entries.len();
        if self.entries > MOST_ENTRIES {
            let fault = format!("the writable folders have over {MOST_ENTRIES} files to search for those that run");
            return Err(Error::Request(format!("{fault} by themselves. Grant narrower ones")));
        }
        Ok(entries)
    }

    fn seal(&mut self, path: &Path) {
        self.sealed.extend(Trail::default().existing(path));
    }
}

impl Lookout {
    fn new(folder: &Path, watched: Watched) -> Self {
        let mut lookout = Self { folder: folder.to_owned(), watched, known: BTreeSet::new(), changed: None };
        lookout.news();
        lookout
    }

    /// Whether it is worth asking for news.
    pub fn has_changed(&mut self) -> bool {
        let changed = self.folder.metadata().ok().map(|folder| (folder.ctime(), folder.ctime_nsec()));
        std::mem::replace(&mut self.changed, changed) != changed
    }

    /// The paths that have appeared, or that lead somewhere else, since the last time.
    pub fn news(&mut self) -> Vec<PathBuf> {
        let grounds = Grounds { folders: vec![self.folder.clone()], own_files: Vec::new() };
        let is_watched = |path: &PathBuf| match self.watched {
            Watched::Grant => grounds.place(path) != Place::Covered,
            Watched::Repository => GIT_ORDERS.iter().any(|name| path.file_name() == Some(OsStr::new(name))),
        };
        let paths = self.folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let now: BTreeSet<_> = paths.filter(is_watched).map(|path| (path.clone(), path.read_link().ok())).collect();
        let news = now.difference(&self.known).map(|(path, _)| path.clone()).collect();
        self.known = now;
        news
    }
}

fn is_repository(folder: &Path) -> bool {
    let has = |name| folder.join(name).symlink_metadata().is_ok();
    folder.ends_with(".git") || (has("HEAD") && (has("objects") || has("commondir")))
}
