//! Finds what a program needs in order to start: itself, its interpreter and their libraries, and nothing beside them.

use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};

use rustix::fs::Access;

use super::trail::Trail;

/// Of an installation such as a venv or one version of Node. Its `etc` and `share` may hold credentials.
const INSTALLATION: [&str; 6] = ["bin", "lib", "lib64", "libexec", "pyvenv.cfg", "ssl/cacert.pem"];
/// Of pyenv, or a manager that is modelled on it.
const VERSION_MANAGER: [&str; 7] = ["bin", "libexec", "plugins", "pyenv.d", "shims", "version", "versions"];
const MOST_INTERPRETERS: usize = 4;

pub struct Toolchain<'a> {
    pub search_path: &'a OsStr,
    pub cwd: &'a Path,
    pub home: Option<&'a Path>,
    pub trail: &'a mut Trail,
    pub needs: Vec<PathBuf>,
}

pub fn is_executable(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok()
}

impl Toolchain<'_> {
    /// As a shell would.
    pub fn find(&self, program: &str) -> Option<PathBuf> {
        if program.contains('/') {
            return Some(self.cwd.join(program)).filter(|path| is_executable(path));
        }
        let folders = std::env::split_paths(self.search_path);
        folders.map(|folder| self.cwd.join(folder).join(program)).find(|path| is_executable(path))
    }

    pub fn add(&mut self, program: &Path) {
        let mut next = Some(program.to_owned());
        for _ in 0..=MOST_INTERPRETERS {
            let Some((real, named)) = next.and_then(|named| Some((self.trail.existing(&named)?, named))) else {
                return;
            };
            // A venv is known by where its link to Python lies, and Python by where that leads.
            let folder = named.parent().and_then(|folder| self.trail.existing(folder));
            for folder in folder.as_deref().into_iter().chain(real.parent()) {
                self.add_around(folder);
            }
            self.needs.extend(real.ancestors().filter(|it| it.ends_with("node_modules")).last().map(Into::into));
            if real.ends_with("uvx") {
                self.needs.extend(self.trail.existing(&real.with_file_name("uv")));
            }
            next = interpreter(&real).and_then(|name| self.find(&name));
            self.needs.push(real);
        }
    }

    fn add_around(&mut self, folder: &Path) {
        let Some(prefix) = folder.parent() else { return };
        let parts: &[&str] = match folder.file_name().and_then(OsStr::to_str) {
            _ if prefix.parent().is_none() || self.home.is_some_and(|home| home.starts_with(prefix)) => return,
            Some("shims") if prefix.join("versions").is_dir() => &VERSION_MANAGER,
            // Its `bin` holds a person's own scripts.
            Some("bin") if prefix.ends_with(".local") => &["lib"],
            Some("bin") if prefix.join("lib").is_dir() => &INSTALLATION,
            _ => return,
        };
        // A part that links to somewhere else could open anything.
        let parts = parts.iter().filter_map(|part| self.trail.existing(&prefix.join(part)));
        self.needs.extend(parts.filter(|part| part.starts_with(prefix) && part != prefix));
        // A venv may hold a copy of Python, and no link to it.
        if let Some(python) = base_python(prefix).and_then(|python| self.trail.existing(&python))
            && !self.needs.contains(&python)
        {
            self.needs.push(python.clone());
            python.parent().into_iter().for_each(|folder| self.add_around(folder));
        }
    }
}

fn base_python(venv: &Path) -> Option<PathBuf> {
    let settings = start_of(&venv.join("pyvenv.cfg"))?;
    let home = settings.lines().filter_map(|line| line.split_once('=')).find(|(key, _)| key.trim() == "home")?.1;
    Some(Path::new(home.trim()).join("python3")).filter(|python| python.is_absolute() && is_executable(python))
}

/// What a script's first line names, looking through `env`.
fn interpreter(script: &Path) -> Option<String> {
    let start = start_of(script)?;
    let mut words = start.strip_prefix("#!")?.lines().next()?.split_whitespace();
    let first = words.next()?;
    let name =
        if first.ends_with("/env") { words.find(|word| !word.starts_with('-') && !word.contains('='))? } else { first };
    Some(name.into())
}

fn start_of(file: &Path) -> Option<String> {
    let mut start = Vec::new();
    // Opening a named pipe would wait for ever.
    std::fs::File::open(file.is_file().then_some(file)?).ok()?.take(4096).read_to_end(&mut start).ok()?;
    Some(String::from_utf8_lossy(&start).into_owned())
}
