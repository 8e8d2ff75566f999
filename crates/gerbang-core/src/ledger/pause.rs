//! The operator's brake.

use serde::{Deserialize, Serialize};

use crate::config::Glob;
use crate::names::Principal;
use crate::outcome::{Refusal, Status};
use crate::registry::Tool;
use crate::time::Timestamp;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pause {
    /// A glob over tools, reads among them. `None` stops every write.
    pub tool: Option<String>,
    pub reason: Option<String>,
    pub by: Principal,
    /// By the wall clock.
    pub since: Timestamp,
}

impl Pause {
    pub fn stops(&self, tool: &Tool) -> bool {
        self.tool.clone().map(Glob::from).map_or(!tool.labels.is_read(), |glob| {
            glob.matches(tool.name.as_str()) || glob.matches(tool.upstream.as_str())
        })
    }

    pub fn refusal(pauses: &[Self], tool: &Tool) -> Option<Refusal> {
        let pause = pauses.iter().find(|pause| pause.stops(tool))?;
        let what = if pause.tool.is_some() { "this tool" } else { "all writes" };
        let why = pause.reason.as_ref().map_or(".".into(), |reason| format!(": {reason}"));
        let reason = format!("`{}` did not run. The operator has paused {what}{why}", tool.name);
        let command = pause.tool.as_ref().map_or("gerbang resume".into(), |tool| format!("gerbang resume {tool}"));
        Some(Refusal::new(Status::Denied, "pause", reason).advise(format!("`{command}` ends the pause.")))
    }
}
