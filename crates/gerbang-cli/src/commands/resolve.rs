//! `gerbang resolve`.

use gerbang_core::json::Object;
use gerbang_core::names::CallId;
use gerbang_store::Desk;

use super::open_store;
use crate::args::Global;
use crate::error::{Error, Finish};
use crate::output;

pub async fn resolve(global: &Global, call: CallId, ran: bool) -> Result<Finish, Error> {
    let (store, setup) = open_store(global).await?;
    let (fate, next) = match ran {
        true => ("took effect", "A retry is answered as a success, and is not sent."),
        false => ("had no effect", "A retry runs."),
    };
    let resolved = store.resolve(call, ran, format!("{} found that it {fate}.", setup.principal)).await?;
    let claim = resolved.map_err(|why| Error::Failed(format!("cannot resolve call {call}: {why}")))?;
    let sentence = format!("Call {} of `{}` {fate}. {next}", claim.call, claim.tool);
    output::report(global, &Object::new().with("call", &claim.call).with("ran", &ran), &sentence)
}
