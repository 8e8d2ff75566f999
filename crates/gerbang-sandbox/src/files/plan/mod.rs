//! Decides what is mounted where. It has no I/O, and every path here is absolute and has no link in it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::trail::{Found, Shape, Trail};
use crate::Error;

/// Bubblewrap takes time by the square of their number.
const MOST_MOUNTS: usize = 1000;
/// The sandbox has its own.
const RESERVED: [&str; 3] = ["/.gerbang", "/dev", "/proc"];
/// For when the real home's path is taken.
const SPARE_HOME: &str = "/.gerbang/home";

#[derive(Debug, Default)]
pub struct Facts {
    pub system: Vec<PathBuf>,
    pub temporary: Vec<PathBuf>,
    pub home: Option<PathBuf>,
    /// Left out of a wider grant, such as the dotfiles of a home.
    pub private: Vec<Found>,
    /// What the program needs in order to start.
    pub tools: Vec<PathBuf>,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// Files that run by themselves.
    pub sealed: Vec<PathBuf>,
    pub hide: Vec<Found>,
    /// Gerbang's config, store and keys.
    pub own: Vec<Found>,
    /// Gerbang's program.
    pub stage: PathBuf,
    pub cwd: PathBuf,
    /// The way to what is granted, hidden or Gerbang's own.
    pub named: Trail,
    /// The way to the rest.
    pub trail: Trail,
}

#[derive(Debug)]
pub struct Plan {
    pub view: View,
    /// To be made, as no mount brings them.
    pub trail: Trail,
    /// Paths that a wider mount would expose, if they were there without a mount of their own.
    pub guarded: Vec<PathBuf>,
    pub home: PathBuf,
    pub stage: PathBuf,
    pub cwd: PathBuf,
}

/// The nearest mount above a path decides.
#[derive(Clone, Debug, Default)]
pub struct View {
    /// Parents come first.
    pub mounts: BTreeMap<PathBuf, Access>,
    withheld: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    /// Empty, writable and private.
    Scratch,
    Hidden(Shape),
}

pub fn plan(facts: Facts) -> Result<Plan, Error> {
    check_grants(&facts)?;
    let withheld = facts.hide.iter().chain(&facts.own).map(|found| found.path.clone());
    let mut view = View { withheld: withheld.chain(RESERVED.map(PathBuf::from)).collect(), ..View::default() };
    facts.temporary.iter().for_each(|path| view.mount(path, Access::Scratch));
    facts.system.iter().for_each(|path| view.offer(path));
    facts.write.iter().for_each(|path| view.mount(path, Access::Write));
    facts.read.iter().for_each(|path| view.mount(path, Access::Read));
    let home = facts.home.filter(|home| home.parent().is_some() && !is_reserved(home) && !view.shows(home));
    let home = home.unwrap_or(SPARE_HOME.into());
    view.mount(&home, Access::Scratch);

    let is_granted = |path: &PathBuf| facts.read.contains(path) || facts.write.contains(path);
    let private = facts.private.iter().filter(|found| !is_granted(&found.path));
    let mut guarded = Vec::new();
    for Found { path, shape } in private.chain(&facts.hide).chain(&facts.own) {
        if view.shows(path) {
            guarded.push(path.clone());
            if *shape != Shape::Missing {
                view.mount(path, Access::Hidden(*shape));
            }
        }
    }
    facts.tools.iter().for_each(|path| view.offer(path));
    for path in facts.sealed.iter().chain([&facts.stage]).filter(|path| !is_granted(path)) {
        if view.access(path) == Some(Access::Write) {
            view.mount(path, Access::Read);
            guarded.push(path.clone());
        }
    }
    guarded.extend(facts.read.iter().filter(|path| view.access_above(path) == Some(Access::Write)).cloned());
    check_links(&facts.named, &view)?;
    if view.mounts.len() > MOST_MOUNTS {
        let fault = format!("over {MOST_MOUNTS} paths would have to be granted, hidden or kept read-only");
        return Err(Error::Request(format!("{fault}. Grant narrower folders")));
    }

    let is_needed = |path: &PathBuf| !view.shows(path) && !view.mounts.contains_key(path) && !is_reserved(path);
    let links = facts.trail.links.into_iter().chain(facts.named.links).filter(|(path, _)| is_needed(path));
    let folders = facts.trail.folders.into_iter().chain(facts.named.folders).chain([facts.cwd.clone()]);
    let trail = Trail { links: links.collect(), folders: folders.filter(is_needed).collect() };
    Ok(Plan { view, trail, guarded, home, stage: facts.stage, cwd: facts.cwd })
}

fn check_grants(facts: &Facts) -> Result<(), Error> {
    for path in facts.read.iter().chain(&facts.write) {
        let fault = match () {
            () if path.parent().is_none() => "it holds everything. Grant the folders that are needed",
            () if is_reserved(path) => "the sandbox has its own. Leave it out",
            () if facts.own.iter().any(|own| path.starts_with(&own.path)) => "it is Gerbang's own. Leave it out",
            () => continue,
        };
        return Err(Error::Request(format!("{} cannot be granted: {fault}", path.display())));
    }
    Ok(())
}

/// A link cannot be mounted over, so the command could choose what the next start grants, or takes for the config.
fn check_links(named: &Trail, view: &View) -> Result<(), Error> {
    named.links.iter().find(|(link, _)| view.access(link) == Some(Access::Write)).map_or(Ok(()), |(link, target)| {
        Err(Error::Request(format!(
            "{} is a link in a writable folder, so the command could point it elsewhere. Name its target, {}",
            link.display(),
            target.display()
        )))
    })
}

fn is_reserved(path: &Path) -> bool {
    RESERVED.iter().any(|reserved| path.starts_with(reserved))
}

impl View {
    pub fn mount_of<'a>(&self, path: &'a Path) -> Option<(&'a Path, Access)> {
        path.ancestors().find_map(|above| Some((above, *self.mounts.get(above)?)))
    }

    pub fn access(&self, path: &Path) -> Option<Access> {
        self.mount_of(path).map(|(_, access)| access)
    }

    /// Whether it was asked to be hidden, is Gerbang's own, or cannot be granted.
    pub fn withholds(&self, path: &Path) -> bool {
        self.withheld.iter().any(|withheld| path.starts_with(withheld))
    }

    fn access_above(&self, path: &Path) -> Option<Access> {
        self.access(path.parent()?)
    }

    fn shows(&self, path: &Path) -> bool {
        matches!(self.access(path), Some(Access::Read | Access::Write))
    }

    /// Makes it readable, unless it is already or must not be.
    fn offer(&mut self, path: &Path) {
        if !self.shows(path) && !self.withholds(path) {
            self.mount(path, Access::Read);
        }
    }

    fn mount(&mut self, path: &Path, access: Access) {
        self.mounts.insert(path.to_owned(), access);
    }
}

#[cfg(test)]
mod tests;
