//! On any system but Linux there is no sandbox, and so nothing runs.

use crate::{Ending, Error, Job, Notes, Parts, Policy, Signal};

pub(crate) enum Handle {}
pub(crate) enum Keeper {}

pub fn stage() -> u8 {
    2
}

pub(crate) fn launch(_: &Policy, _: Job) -> Result<(Keeper, Parts), Error> {
    let fix = "Leave the sandbox out, and put `srt` from sandbox-runtime in front of the command (docs/sandbox.md)";
    Err(Error::Machine(format!("it needs Linux, and this is {}. {fix}", std::env::consts::OS)))
}

impl Handle {
    pub fn signal(&self, _: Signal) {
        match *self {}
    }

    pub fn kill(&self) {
        match *self {}
    }
}

impl Keeper {
    pub fn keep(self, _: &Notes) -> Ending {
        match self {}
    }
}
