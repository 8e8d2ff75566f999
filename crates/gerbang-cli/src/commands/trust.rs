//! `gerbang trust`.

use std::path::Path;

use gerbang_core::config::Needs;
use gerbang_core::json::Object;

use crate::args::Global;
use crate::error::{Error, Finish};
use crate::setup::{self, FILE_NAME};
use crate::{output, trust};

pub fn trust(global: &Global) -> Result<Finish, Error> {
    let file = setup::absolute(global.config.as_deref().unwrap_or(Path::new(FILE_NAME)))?;
    let text = setup::read(&file)?;
    setup::parse(&text, &file, Needs::Store)?;
    trust::grant(&file, &text)?;
    let sentence = format!("Trusted {} as it is now. After a change, trust it again.", file.display());
    output::report(global, &Object::new().with("trusted", &file.to_string_lossy()), &sentence)
}
