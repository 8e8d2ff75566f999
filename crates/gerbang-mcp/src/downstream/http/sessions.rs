//! Legacy clients' sessions. A session's id is no credential: it works only with its own principal's key.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use gerbang_core::names::Principal;
use parking_lot::Mutex;

use crate::Peer;

/// Many clients never end their sessions. Past this, a principal's least recently used one is ended.
const MOST_PER_PRINCIPAL: usize = 2048;

#[derive(Default)]
pub(super) struct Sessions(Mutex<HashMap<Principal, HashMap<String, Session>>>);

struct Session {
    peer: Arc<Peer>,
    used: Instant,
}

impl Sessions {
    /// Returns the session that had to make room, if any.
    pub fn insert(&self, principal: &Principal, id: String, peer: Arc<Peer>) -> Option<Arc<Peer>> {
        let mut all = self.0.lock();
        let own = all.entry(principal.clone()).or_default();
        let is_active = |peer: &Peer| peer.standing.borrow().is_some() || !peer.running.lock().is_empty();
        let stalest = (own.len() >= MOST_PER_PRINCIPAL)
            .then(|| own.iter().min_by_key(|(_, session)| (is_active(&session.peer), session.used)));
        let evicted = stalest.flatten().map(|(id, _)| id.clone()).and_then(|id| own.remove(&id));
        own.insert(id, Session { peer, used: Instant::now() });
        evicted.map(|session| session.peer)
    }

    pub fn find(&self, principal: &Principal, id: &str) -> Option<Arc<Peer>> {
        let mut all = self.0.lock();
        let session = all.get_mut(principal)?.get_mut(id)?;
        session.used = Instant::now();
        Some(session.peer.clone())
    }

    pub fn remove(&self, principal: &Principal, id: &str) {
        self.0.lock().get_mut(principal).and_then(|own| own.remove(id));
    }

    pub fn peers(&self) -> Vec<Arc<Peer>> {
        self.0.lock().values().flat_map(HashMap::values).map(|session| session.peer.clone()).collect()
    }
}
