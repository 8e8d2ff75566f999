//! Gives every tool a name of its own that depends only on the config and the servers' lists.

use std::collections::HashSet;

use crate::digest::Digest;
use crate::names::{ServerName, ToolName};

/// The longest name that clients and model APIs accept.
const LONGEST: usize = 64;

pub enum Wanted {
    /// By `rename`, which outranks the order of the servers.
    Chosen(ToolName),
    Default(ToolName),
}

impl Wanted {
    pub fn prefixed(prefix: &str, upstream: &ToolName) -> Self {
        Self::Default(if prefix.is_empty() { upstream.clone() } else { fit(&format!("{prefix}{upstream}")) })
    }
}

/// One name for each of `wanted`, which is in the config's order. On a clash the first keeps the name, and a
/// later one becomes `<server>_<tool>`.
pub fn offered_names(wanted: &[(&ServerName, Wanted)]) -> Vec<ToolName> {
    let mut taken = HashSet::new();
    let mut names = vec![None; wanted.len()];
    for chosen_only in [true, false] {
        for ((_, wanted), slot) in wanted.iter().zip(&mut names).filter(|(_, slot)| slot.is_none()) {
            *slot = match wanted {
                Wanted::Default(_) if chosen_only => None,
                Wanted::Chosen(name) | Wanted::Default(name) => taken.insert(name.clone()).then(|| name.clone()),
            };
        }
    }
    let generate = |((server, wanted), name): (&(&ServerName, Wanted), Option<ToolName>)| {
        let (Wanted::Chosen(own) | Wanted::Default(own)) = wanted;
        name.unwrap_or_else(|| {
            let mut name = fit(&format!("{server}_{own}"));
            while !taken.insert(name.clone()) {
                name = with_hash(name.as_str());
            }
            name
        })
    };
    wanted.iter().zip(names).map(generate).collect()
}

fn fit(name: &str) -> ToolName {
    if name.len() > LONGEST { with_hash(name) } else { ToolName::lossy(name) }
}

fn with_hash(name: &str) -> ToolName {
    let hash = Digest::of([name]).short();
    ToolName::lossy(&format!("{}_{hash}", &name[..name.floor_char_boundary(LONGEST - hash.len() - 1)]))
}
