//! Spells a plan as bubblewrap's arguments.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::plan::{Access, Plan, View};
use super::trail::Shape;

pub const STAGE_PATH: &str = "/.gerbang/stage";

/// `--unshare-all` only tries for a user namespace, and root keeps its capabilities unless they are dropped.
const ISOLATION: &str =
    "--unshare-all --unshare-user --cap-drop ALL --hostname sandbox --new-session --die-with-parent";

/// Each private folder holds at most `scratch` bytes. Bubblewrap's stdout must hold the text of `/etc/hosts`.
pub fn arguments(plan: &Plan, scratch: usize) -> Vec<OsString> {
    let mut line = Line(Vec::new());
    let sized = format!("--size {scratch} --tmpfs");
    line.add(&format!("{ISOLATION} --proc /proc --dev /dev {sized} /dev/shm --ro-bind-data 1 /etc/hosts"), []);
    line.add("--ro-bind", [&plan.stage, STAGE_PATH.as_ref()]);
    for (path, access) in &plan.view.mounts {
        match access {
            Access::Read => line.add("--ro-bind", [path, path]),
            Access::Write => line.writable(path, &plan.view),
            Access::Scratch => line.add(&sized, [path]),
            Access::Hidden(Shape::Folder) => line.add("--perms 0111 --tmpfs", [path]),
            // The mount allows no devices, so this cannot be opened.
            Access::Hidden(_) => line.add("--ro-bind /dev/null", [path]),
        }
    }
    plan.trail.links.iter().for_each(|(path, target)| line.add("--symlink", [target, path]));
    plan.trail.folders.iter().for_each(|path| line.add("--dir", [path]));
    for (path, _) in plan.view.mounts.iter().filter(|(_, access)| **access == Access::Hidden(Shape::Folder)) {
        line.add("--remount-ro", [path]);
    }
    // Through a writable `/proc`, root could set the kernel's parameters, and anyone the memory of bubblewrap's init.
    line.add("--remount-ro /proc --remount-ro /dev --remount-ro / --chdir", [&plan.cwd]);
    line.0
}

struct Line(Vec<OsString>);

impl Line {
    fn add<const N: usize>(&mut self, words: &str, paths: [&Path; N]) {
        self.0.extend(words.split(' ').map(OsStr::new).chain(paths.map(Path::as_os_str)).map(Into::into));
    }

    /// Renaming a folder would carry the mounts in it away, and free their names. A mount point cannot be renamed even
    /// if it is covered, so those folders are mounted on and then covered: files still move freely among them.
    fn writable(&mut self, folder: &Path, view: &View) {
        let is_directly_under = |above: &&Path| view.mount_of(above).is_some_and(|(mount, _)| mount == folder);
        let parents = view.mounts.keys().filter_map(|path| path.parent()).filter(is_directly_under);
        let pins: BTreeSet<_> = parents.flat_map(|it| it.ancestors().take_while(|above| *above != folder)).collect();
        self.add("--bind", [folder, folder]);
        if !pins.is_empty() {
            pins.iter().rev().for_each(|pin| self.add("--tmpfs", [pin]));
            self.add("--bind", [folder, folder]);
        }
    }
}
