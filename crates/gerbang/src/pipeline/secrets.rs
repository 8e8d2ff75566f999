//! Keeps secrets from the caller.

use std::borrow::Cow;

use gerbang_core::json::Object;
use gerbang_core::redact::{self, Kinds, Side};

use super::{Body, Flight, Pipeline};

impl Pipeline {
    /// For what a server says outside a result, such as progress, a log line or a question.
    pub fn redact_message(&self, params: &mut Object) {
        if !self.is_observing() {
            self.scribe.scanner.scrub_fields(params, &mut Kinds::new());
        }
    }

    pub fn redact_text(&self, text: String) -> String {
        if self.is_observing() { text } else { self.scribe.scanner.scrub_text(&text, &mut Kinds::new()).into_owned() }
    }

    /// Under `observe` the body stays as it is, and what would have gone is noted.
    pub(super) fn redact(&self, flight: &mut Flight, body: &mut Body) {
        flight.is_scanned = false;
        let Some(tool) = flight.tool.as_ref().filter(|tool| !Side::Results.is_open_for(tool)) else { return };
        let mut copy = self.is_observing().then(|| body.clone());
        let (scanner, mut kinds) = (&self.scribe.scanner, Kinds::new());
        match copy.as_mut().unwrap_or(body) {
            Body::Result(result) => scanner.scrub_fields(result, &mut kinds),
            Body::Rejected(error) => {
                if let Cow::Owned(message) = scanner.scrub_text(&error.message, &mut kinds) {
                    error.message = message;
                }
                error.data = error.data.take().map(|data| scanner.scrub(&data, &mut kinds).unwrap_or(data));
            }
            Body::Refused(_) | Body::NotFound(_) => return,
        }
        flight.is_scanned = copy.is_none() || kinds.is_empty();
        if !kinds.is_empty() {
            let detail = &mut flight.call.detail;
            let noted = if copy.is_some() { &mut detail.would_redact } else { &mut detail.redacted };
            *noted = Some(redact::account(&kinds, tool));
        }
    }
}
