//! The variables that a confined command starts with.

use std::ffi::OsString;
use std::path::Path;

use gerbang_core::config::SandboxSettings;

use crate::{Job, network};

/// What it gets of Gerbang's environment, besides `LC_*`.
const KEPT: [&str; 5] = ["LANG", "LOGNAME", "TERM", "TZ", "USER"];

/// Of two with one name, the later holds.
pub fn of(job: &Job, settings: &SandboxSettings, home: &Path) -> Vec<(OsString, OsString)> {
    let is_kept = |name: &str| KEPT.contains(&name) || name.starts_with("LC_");
    let kept = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_kept));
    let fixed = [("HOME", home.into()), ("PATH", own_path()), ("TMPDIR", "/tmp".into())];
    let set = job.env.iter().cloned().chain(network::variables(settings));
    kept.chain(fixed.map(|(name, value)| (name.into(), value)))
        .chain(set.map(|(name, value)| (name.into(), value.into())))
        .collect()
}

/// The `PATH` on which the job's program is found.
pub fn path(job: &Job) -> OsString {
    job.env.iter().rfind(|(name, _)| name == "PATH").map_or_else(own_path, |(_, path)| path.into())
}

pub fn own_path() -> OsString {
    std::env::var_os("PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin".into())
}
