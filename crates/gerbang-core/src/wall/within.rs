//! The `within` check. Only the file system knows where a path leads, so the wall hands each path to its caller.

use std::path::PathBuf;

use serde_json::Value;

use super::Fault;
use super::limits::entries;

/// A path that must lie within the folders of an argument's limit.
#[derive(Clone, Debug, PartialEq)]
pub struct Confined {
    pub path: String,
    /// The `args.NAME` of the config.
    pub limit: String,
    /// A JSON Pointer into the arguments.
    pub(super) at: String,
}

impl Confined {
    /// It does not tell where the path leads, which would let a model probe the files outside.
    pub fn fault(&self, folders: &[PathBuf]) -> Fault {
        let folders: Vec<_> = folders.iter().map(|folder| folder.display().to_string()).collect();
        let expected =
            format!("expected an absolute path within {}, with no link that leads out", folders.join(" or "));
        self.expected(expected)
    }

    pub fn unresolved(&self) -> Fault {
        self.expected("where the paths lead could not be found out in time. Fewer paths may pass".into())
    }

    fn expected(&self, expected: String) -> Fault {
        Fault { limit: Some(self.limit.clone()), ..Fault::new(&self.at, "within", expected) }
    }
}

pub(crate) fn parse_folders(configured: &Value) -> Result<Vec<&str>, String> {
    let folders = entries(configured).ok_or("`within` is a list of folders such as [\"reports\", \"/srv/shared\"]")?;
    let check = |folder: &&str| match *folder {
        "" => Err("an entry of `within` is empty. Write \".\" for the config's folder".to_owned()),
        _ if folder.starts_with('~') => Err("`~` is not expanded. Write ${HOME}".to_owned()),
        _ if folder.contains(['*', '\0']) => {
            Err("`within` takes folders, with all that is under them, and no wildcards".to_owned())
        }
        _ => Ok(()),
    };
    folders.iter().try_for_each(check).map(|()| folders)
}
