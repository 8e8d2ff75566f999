//! Withheld results, as `approvals`, `approve`, `deny` and `show` present them.

use gerbang_core::json::{Json, Object};
use gerbang_core::ledger::Reply;
use gerbang_core::names::CallId;
use gerbang_core::redact::{Kinds, Scanner};
use gerbang_core::screen::{self, Standing, Withheld};
use gerbang_core::text::visible;
use gerbang_store::{Desk, KeptResult, SqliteStore};

use crate::args::Global;
use crate::error::{Error, Finish};
use crate::setup::Setup;
use crate::{output, when};

pub struct Shown {
    pub standing: Standing,
    /// As the screener reads it.
    pub text: String,
}

pub fn print(withheld: &Withheld, namespace: &str, global: &Global) -> Result<(), Error> {
    let Withheld { call, principal, server, tool, approver, why, .. } = withheld;
    let (time, question) = (when::of(*call), withheld.question());
    if global.json {
        let record = Object::new().with("call", call).with("question", &question).with("kind", "withheld");
        let record = record.with("why", why).with("time", &time).with("principal", principal).with("server", server);
        return output::json(&record.with("tool", tool).with("approver", approver).with("namespace", namespace));
    }
    let lines = [
        format!("{call}  {}  {principal} called {tool} on {server}", when::local(&time)),
        format!("  {question}"),
        format!("  {why} `gerbang show {call}` shows the result."),
        format!("  Approver: {approver}."),
        String::new(),
    ];
    lines.iter().try_for_each(|line| output::text(&visible(line)))
}

/// `None` if the call has no withheld result.
pub async fn answer(
    store: &SqliteStore,
    setup: &Setup,
    global: &Global,
    call: CallId,
    reply: &Reply,
) -> Result<Option<Finish>, Error> {
    let Some(answered) = store.answer_withheld(call, reply.clone(), setup.answerer()).await? else { return Ok(None) };
    let (verb, status, next) = match reply.approves() {
        true => ("approve", "approved", "is released. The same call now gets it, and the tool does not run again"),
        false => ("deny", "denied", "stays withheld"),
    };
    let withheld = answered.map_err(|why| Error::Failed(format!("cannot {verb} call {call}: {why}")))?;
    let record =
        Object::new().with("call", &withheld.call).with("status", status).with("question", &withheld.question());
    output::report(global, &record, &format!("The result of `{}` (call {}) {next}.", withheld.tool, withheld.call))
        .map(Some)
}

pub async fn shown(store: &SqliteStore, setup: &Setup, call: CallId) -> Result<Option<Shown>, Error> {
    let show = |KeptResult { standing, body, .. }| {
        let text = screen::text_of(&serde_json::from_slice::<Json>(&body).unwrap_or_default());
        let text = Scanner::new(&setup.config.secrets(&[])).scrub_text(&text, &mut Kinds::new()).into_owned();
        Shown { standing, text }
    };
    Ok(store.withheld_from(call).await?.map(show))
}
