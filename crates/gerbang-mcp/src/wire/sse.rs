//! Server-sent events.

use std::time::Duration;

pub const KEEP_ALIVE: &[u8] = b":\n\n";

pub fn event(message: &[u8]) -> Vec<u8> {
    [b"event: message\ndata: ", message, b"\n\n"].concat()
}

/// Puts lines together into events.
#[derive(Default)]
pub struct Decoder {
    data: Vec<u8>,
    /// The id of the event so far.
    id: Option<String>,
    /// Where a legacy stream can be resumed: the id of the last whole event.
    pub last_id: Option<String>,
    pub retry: Option<Duration>,
}

impl Decoder {
    /// Returns an event's data at the blank line that ends it.
    pub fn line(&mut self, line: &[u8]) -> Option<Vec<u8>> {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        if line.is_empty() {
            if let Some(id) = self.id.take() {
                self.last_id = Some(id).filter(|id| !id.is_empty());
            }
            return Some(std::mem::take(&mut self.data)).filter(|data| !data.trim_ascii().is_empty());
        }
        let (field, value) = line.split_at(memchr::memchr(b':', line)?);
        let value = value.strip_prefix(b": ").unwrap_or(&value[1..]);
        let text = || String::from_utf8_lossy(value).into_owned();
        match field {
            b"data" => {
                self.data.extend_from_slice(value);
                self.data.push(b'\n');
            }
            b"id" => self.id = Some(text()),
            b"retry" => self.retry = text().parse().ok().map(Duration::from_millis),
            _ => {}
        }
        None
    }

    /// Ends an event that the stream left open, if its message is whole. Otherwise the stream was cut in it.
    pub fn finish(&mut self) -> Option<Vec<u8>> {
        super::message::parse(&self.data).ok().and_then(|_| self.line(b""))
    }

    /// The bytes of the event so far.
    pub fn pending(&self) -> usize {
        self.data.len()
    }

    /// Forgets an event that a broken stream left unfinished.
    pub fn discard(&mut self) {
        (self.data, self.id) = (Vec::new(), None);
    }
}
