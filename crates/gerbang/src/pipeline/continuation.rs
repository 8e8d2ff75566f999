//! Suspends a call whose server needs input, and resumes it when the client is back, perhaps in another process.
//!
//! The client holds only a random token. The state stays in the store, encrypted, under a key made of that token,
//! the principal, the tool and the arguments, so it cannot be forged, moved to another call or used twice.

use gerbang_core::call::Call;
use gerbang_core::digest::Digest;
use gerbang_core::event::Kind;
use gerbang_core::json::{self, Json, Object, RawValue};
use gerbang_core::outcome::{Outcome, Refusal, Status};
use gerbang_mcp::{ANSWER_WITHIN, random_token};
use serde::{Deserialize, Serialize};

use super::admit::store_refusal;
use super::settle::Ending;
use super::{Answer, Body, Permit, Pipeline};

#[derive(Serialize, Deserialize)]
struct Suspended {
    call: Call,
    server_state: Option<Json>,
}

impl Pipeline {
    pub(super) async fn suspend(&self, mut call: Call, permit: &Permit, mut result: Object) -> Answer {
        let server_state = result.remove("requestState");
        let mut answer = Answer { outcome: Outcome::new(call.id, Status::InputRequired), body: Body::Result(result) };
        let event = self.event(&call, Kind::Answered, &answer);
        let keep = async {
            let token = random_token().map_err(|error| error.message)?;
            let key = self.key(&token, &call, permit.given());
            let state = json::encode(&Suspended { call: Call { opened: true, ..call.clone() }, server_state });
            let expires = self.clock.now().plus(ANSWER_WITHIN);
            self.store.suspend(event, key, state.get().into(), expires).await.map_err(|error| error.to_string())?;
            Ok::<_, String>(token)
        };
        match (keep.await, &mut answer.body) {
            (Ok(token), Body::Result(result)) => result.set("requestState", &token),
            (failed, _) => {
                let status = if permit.tool().labels.is_read() { Status::Unavailable } else { Status::Unknown };
                let reason = format!(
                    "`{}` asked for more input, but Gerbang's store cannot keep the call meanwhile.",
                    call.tool
                );
                let refusal = Refusal { advice: failed.err(), ..Refusal::new(status, "store", reason) };
                answer = self.answer(&mut call, Body::Refused(refusal));
                self.record(&mut call, Kind::Answered, &answer).await;
            }
        }
        answer
    }

    /// Puts the suspended call in the place of the new one, and returns the server's own state.
    pub(super) async fn resume(&self, call: &mut Call, token: &str) -> Result<Option<Json>, Ending> {
        let key = self.key(token, call, &call.arguments.json);
        let state = self.store.resume(key, call.id, self.clock.now()).await;
        let state = state.map_err(|error| Ending::Refused(store_refusal(&error)))?;
        let suspended: Suspended =
            state.and_then(|state| serde_json::from_slice(&state).ok()).ok_or(Ending::NotFound(unknown_state()))?;
        *call = suspended.call;
        Ok(suspended.server_state)
    }

    fn key(&self, token: &str, call: &Call, given: &RawValue) -> Digest {
        let arguments =
            json::parse(given, self.nesting).map_or_else(|_| given.get().to_owned(), |value| json::canonical(&value));
        Digest::of([token, call.principal.as_str(), call.tool.as_str(), &arguments])
    }
}

pub(super) fn unknown_state() -> Refusal {
    Refusal::new(
        Status::Invalid,
        "requestState",
        "`requestState` is unknown, expired, already used, or for another request.",
    )
}
