//! Fetches a server's lists, every page of them.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use gerbang_core::json::Object;
use gerbang_core::registry::Listing;
use gerbang_core::rpc::METHOD_NOT_FOUND;
use gerbang_core::text::clip;
use tokio::time::{Instant, sleep_until, timeout};

use super::{Connection, Shared, supervisor};
use crate::protocol::TOOLS_CHANGED;

/// A server that announces changes without pause is not asked more often than this.
const LEAST_INTERVAL: Duration = Duration::from_millis(20);
/// A whole list may be this many times `limits.message`.
const LIST_MESSAGES: usize = 4;

pub(super) async fn keep_current(shared: &Shared, connection: &Arc<Connection>) {
    let (mut next_allowed, mut failures) = (Instant::now(), 0_u32);
    loop {
        let is_wanted = shared.until(|state| state.wanted > state.listed);
        match failures {
            0 => is_wanted.await,
            _ => _ = timeout(supervisor::backoff(failures), is_wanted).await,
        }
        sleep_until(next_allowed).await;
        let (mut wanted, mut announced) = (0, false);
        shared.state.send_if_modified(|state| {
            (wanted, announced) = (state.wanted, std::mem::take(&mut state.announced));
            false
        });
        let fetched = connection.list("tools/list", "tools", shared.spec.limits.tools_per_server).await;
        if connection.is_closed() {
            return;
        }
        let fetched = match fetched {
            Err(_) if !connection.offers("tools") => Ok(Vec::new()),
            fetched => fetched.map_err(|cause| format!("it cannot list its tools: {}", clip(&cause, 300))),
        };
        failures = if fetched.is_ok() { 0 } else { failures.saturating_add(1) };
        let unlisted = fetched.as_ref().err().cloned();
        if unlisted != shared.state.borrow().unlisted {
            shared.spec.observer.event(&unlisted.as_ref().map_or("up again".into(), |cause| format!("down: {cause}")));
        }
        let name = connection.description().and_then(|description| description.info.get("name"));
        let known = shared.state.borrow().catalog.clone();
        let changed = fetched.ok().map(|tools| Listing { name, tools: tools.into() });
        let changed = changed.filter(|listing| known.is_none_or(|known| !is_same(&known, listing)));
        let mut seen = false;
        shared.state.send_modify(|state| {
            (state.catalog, state.unlisted) = (changed.clone().or(state.catalog.take()), unlisted);
            (state.listed, state.listed_at, seen) = (wanted, Some(Instant::now()), state.seen);
        });
        changed.iter().for_each(|listing| shared.spec.observer.catalog(listing));
        if announced || (changed.is_some() && seen) {
            shared.broadcast(TOOLS_CHANGED, &Object::new());
        }
        next_allowed = Instant::now() + LEAST_INTERVAL;
    }
}

fn is_same(known: &Listing, fetched: &Listing) -> bool {
    let mut pairs = known.tools.iter().zip(fetched.tools.iter());
    (&known.name, known.tools.len()) == (&fetched.name, fetched.tools.len())
        && pairs.all(|(a, b)| a.to_json().get() == b.to_json().get())
}

impl Connection {
    /// The items under `key` of every page, up to `most`. A server without the method has none.
    pub async fn list(self: &Arc<Self>, method: &str, key: &str, most: usize) -> Result<Vec<Object>, String> {
        let spec = &self.shared.spec;
        let fetch = async {
            let (mut items, mut cursors, mut size) = (Vec::new(), HashSet::new(), 0);
            let mut params = Object::new();
            loop {
                let page = match self.request(method, params).await.map_err(|failure| failure.to_string())? {
                    Err(error) if error.code == METHOD_NOT_FOUND => return Ok(items),
                    reply => reply.map_err(|error| error.to_string())?,
                };
                size += page.size();
                let listed: Vec<&gerbang_core::json::RawValue> =
                    page.get(key).ok_or(format!("its answer has no `{key}` array"))?;
                items.extend(listed.into_iter().map(|item| Object::parse(item).unwrap_or_default()));
                if items.len() > most || cursors.len() > most || size > LIST_MESSAGES * spec.limits.message {
                    items.truncate(most);
                    let limit = if key == "tools" { " (limits.tools_per_server)" } else { "" };
                    spec.observer
                        .event(&format!("its {method} is too long{limit}: only the first {} are used", items.len()));
                    return Ok(items);
                }
                // A cursor that was seen before would lead in a circle.
                match page
                    .get::<String>("nextCursor")
                    .filter(|cursor| !cursor.is_empty() && cursors.insert(cursor.clone()))
                {
                    Some(cursor) => params = Object::new().with("cursor", &cursor),
                    None => return Ok(items),
                }
            }
        };
        timeout(spec.start_timeout, fetch)
            .await
            .unwrap_or_else(|_| Err("it did not answer in time (start_timeout)".into()))
    }
}
