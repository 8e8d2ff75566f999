//! Finds out where the paths in a call lead. Servers read a path in different ways, and the worst reading counts.

use std::collections::{HashMap, HashSet};
use std::convert::identity;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use gerbang_core::config::{Config, Endpoint};
use gerbang_core::flow::{self, Grounds, Place};
use gerbang_core::json;
use gerbang_core::names::ServerName;
use gerbang_core::registry::Tool;
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

const PATIENCE: Duration = Duration::from_secs(5);
const MOST_LINKS: usize = 40;
const LONGEST_PATH: usize = 4096;

#[derive(Clone)]
pub(super) struct Places {
    config: Arc<Config>,
    /// Surveyed when the first path is given.
    sites: Arc<OnceLock<HashMap<ServerName, Site>>>,
}

/// Where one server runs.
#[derive(Default)]
struct Site {
    cwd: PathBuf,
    /// The folders in its command, which count only for a server with a preset.
    started_on: Vec<PathBuf>,
    grounds: Grounds,
}

impl Places {
    pub fn new(config: Arc<Config>) -> Self {
        Self { config, sites: Arc::default() }
    }

    /// Each value of the tool's path arguments, with its place.
    pub async fn of(&self, tool: &Tool, arguments: &Value) -> Vec<(String, Place)> {
        let values = tool.settings.paths().iter().flat_map(|argument| json::at_path(arguments, argument));
        let paths: Vec<_> = values.flat_map(flow::texts).collect();
        if paths.is_empty() {
            return Vec::new();
        }
        let (places, server, has_preset) = (self.clone(), tool.server.clone(), tool.preset.is_some());
        let look = tokio::task::spawn_blocking(move || {
            let site = places.sites.get_or_init(|| survey(&places.config)).get(&server)?;
            let started_on = if has_preset { &site.started_on[..] } else { &[] };
            let grounds = Grounds { folders: [&site.grounds.folders, started_on].concat(), ..site.grounds.clone() };
            Some(paths.iter().map(|path| (path.clone(), place(path, &site.cwd, started_on, &grounds))).collect())
        });
        let placed = tokio::time::timeout(PATIENCE, look).await.ok().and_then(Result::ok).flatten();
        placed.unwrap_or_else(|| vec![(String::new(), Place::Own)])
    }
}

fn survey(config: &Config) -> HashMap<ServerName, Site> {
    let resolved = |paths: &mut dyn Iterator<Item = &PathBuf>| {
        paths.filter_map(|path| resolve(path, identity)).collect::<Vec<_>>()
    };
    let own_files = resolved(&mut config.surroundings.own_files.iter());
    let folders = resolved(&mut config.flow.known.folders.iter().chain(&config.surroundings.project));
    let site = |endpoint: &Endpoint| match endpoint {
        Endpoint::Command { args, cwd, .. } => {
            let named = args.iter().map(|word| cwd.join(from_home(word.strip_prefix("--repository=").unwrap_or(word))));
            let started_on = resolved(&mut named.filter(|path| path.is_dir()).collect::<Vec<_>>().iter());
            Site {
                cwd: cwd.clone(),
                started_on,
                grounds: Grounds { folders: folders.clone(), own_files: own_files.clone() },
            }
        }
        // Where it runs is not known, so no relative path is covered.
        Endpoint::Url { .. } | Endpoint::Fetch(_) => {
            Site { grounds: Grounds { folders: folders.clone(), own_files: own_files.clone() }, ..Site::default() }
        }
    };
    config.servers.iter().map(|(name, server)| (name.clone(), site(&server.endpoint))).collect()
}

fn place(given: &str, cwd: &Path, started_on: &[PathBuf], grounds: &Grounds) -> Place {
    if given.len() > LONGEST_PATH {
        return Place::Own;
    }
    let trimmed = given.trim().trim_matches(['"', '\'']);
    let bare = trimmed.strip_prefix("file://").unwrap_or(trimmed).replace('\\', "/");
    let from = |base: &Path| {
        let joined = [base.join(given), base.join(from_home(&bare))];
        let readings: HashSet<_> = joined.iter().flat_map(|path| [path.clone(), fold(path)]).collect();
        let ends = readings.iter().flat_map(|path| [resolve(path, identity), resolve(path, respelled)]);
        ends.map(|end| end.map_or(Place::Elsewhere, |path| grounds.place(&path))).max().unwrap_or(Place::Elsewhere)
    };
    // A server that is started on folders takes a relative path from them, or refuses it.
    let by_folders = started_on.iter().map(|folder| from(folder)).max();
    let worst = if from(cwd) == Place::Own { Place::Own } else { by_folders.unwrap_or_else(|| from(cwd)) };
    if bare == given && !given.is_empty() { worst } else { worst.max(Place::Elsewhere) }
}

fn from_home(path: &str) -> PathBuf {
    let rest = path.strip_prefix("~/").or((path == "~").then_some(""));
    rest.zip(std::env::home_dir()).map_or(path.into(), |(rest, home)| home.join(rest))
}

/// With each `..` taken as text, as some servers do.
fn fold(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut folded, part| {
        if part == Component::ParentDir {
            _ = folded.pop()
        } else {
            folded.push(part)
        }
        folded
    })
}

/// The entry that has this name in another of Unicode's spellings, which the reference server takes in its place.
fn respelled(path: PathBuf) -> PathBuf {
    let twin = || {
        // Three ASCII characters have a second spelling too, such as the kelvin sign.
        let name = path.file_name()?.to_str().filter(|name| !name.is_ascii() || name.contains(['K', ';', '`']))?;
        let mut entries = path.symlink_metadata().err().and(path.parent())?.read_dir().ok()?.flatten();
        entries.find(|entry| entry.file_name().to_string_lossy().nfc().eq(name.nfc()))
    };
    twin().map_or(path, |entry| entry.path())
}

/// With every link followed, also one that dangles. The end of the path need not exist.
fn resolve(path: &Path, find: fn(PathBuf) -> PathBuf) -> Option<PathBuf> {
    let parts = |path: &Path| path.components().rev().map(|part| PathBuf::from(part.as_os_str())).collect::<Vec<_>>();
    let (mut rest, mut resolved, mut links) = (parts(path), PathBuf::new(), 0);
    while let Some(part) = rest.pop().filter(|_| path.is_absolute() && links <= MOST_LINKS) {
        resolved = find(fold(&resolved.join(part)));
        if let Ok(target) = resolved.read_link() {
            resolved.pop();
            rest.extend(parts(&target));
            links += 1;
        }
    }
    (path.is_absolute() && links <= MOST_LINKS).then_some(resolved)
}
