//! `gerbang remembered` and `gerbang forget`.

use gerbang_core::json::Object;
use gerbang_store::{Desk, Remembered};

use super::open_store;
use crate::args::Global;
use crate::error::{Error, Finish};
use crate::{output, when};

pub async fn list(global: &Global) -> Result<Finish, Error> {
    let (store, setup) = open_store(global).await?;
    let all = store.remembered(setup.scope()).await?;
    if global.json {
        all.iter().try_for_each(output::json)?;
    } else if all.is_empty() {
        output::text("No target is remembered.")?;
    } else {
        let row = |Remembered { value, principal, server, tool, call }| {
            vec![when::local(&when::of(call)), principal, server, tool, value]
        };
        let header = output::header(&["SINCE", "PRINCIPAL", "SERVER", "TOOL", "VALUE"]);
        output::table(&[header].into_iter().chain(all.into_iter().map(row)).collect::<Vec<_>>())?;
    }
    Ok(Finish::Success)
}

pub async fn forget(global: &Global, value: Option<String>, tool: Option<String>) -> Result<Finish, Error> {
    let (store, setup) = open_store(global).await?;
    match store.revoke(setup.scope(), value, tool).await? {
        0 => Err(Error::Failed("no remembered target matches. `gerbang remembered` lists them".into())),
        count => {
            output::report(global, &Object::new().with("forgotten", &count), &format!("Targets forgotten: {count}."))
        }
    }
}
