//! Keeps change notices coming from a server, across broken streams and restarts.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use gerbang_core::json::Object;
use gerbang_core::rpc::{METHOD_NOT_FOUND, RpcError};
use tokio::sync::{oneshot, watch};
use tokio::time::{sleep, timeout};
use tokio_util::sync::DropGuard;

use super::connection::{Connection, Request, Wire};
use super::{Shared, Upstream};
use crate::Hold;
use crate::protocol::{Era, LISTS};

pub(super) const REOPEN_AFTER: Duration = Duration::from_secs(1);
const CONFIRM_WITHIN: Duration = Duration::from_secs(5);

type Confirmation = watch::Sender<Option<Result<(), RpcError>>>;

/// One subscription at the server, shared by every client that wants the resource.
pub(super) struct Subscription {
    confirmation: Confirmation,
    _stop: DropGuard,
}

impl Upstream {
    /// Has the server announce changes to a resource for as long as the hold lives.
    pub async fn subscribe(&self, uri: &str) -> Result<Hold, RpcError> {
        let subscription = {
            let mut subscriptions = self.0.subscriptions.lock();
            subscriptions.retain(|_, subscription| subscription.strong_count() > 0);
            subscriptions.get(uri).and_then(|known| known.upgrade()).unwrap_or_else(|| {
                let (confirmation, stop) = (watch::Sender::new(None), self.0.stop.child_token());
                let (shared, own_uri, confirm, stopped) =
                    (self.0.clone(), uri.to_owned(), confirmation.clone(), stop.clone());
                tokio::spawn(async move {
                    stopped.run_until_cancelled(keep_subscribed(&shared, &own_uri, &confirm)).await;
                    unsubscribe(&shared, &own_uri).await;
                });
                let subscription = Arc::new(Subscription { confirmation, _stop: stop.drop_guard() });
                subscriptions.insert(uri.to_owned(), Arc::downgrade(&subscription));
                subscription
            })
        };
        let mut confirmation = subscription.confirmation.subscribe();
        // A server that is slow or down is subscribed to when it is back.
        _ = timeout(CONFIRM_WITHIN, confirmation.wait_for(Option::is_some)).await;
        let confirmed = confirmation.borrow().clone();
        confirmed.unwrap_or(Ok(())).map(|()| Box::new(subscription) as Hold)
    }
}

async fn keep_subscribed(shared: &Shared, uri: &str, confirmation: &Confirmation) {
    loop {
        shared.until(|state| state.connection().is_some()).await;
        let Some(connection) = shared.state.borrow().connection().cloned() else { continue };
        let confirm = |outcome| _ = confirmation.send_replace(Some(outcome));
        let subscribe = async {
            if connection.era() == Era::Modern {
                let filter = Object::new().with("resourceSubscriptions", &[uri]);
                confirm(Err(listen(&connection, filter, || confirm(Ok(()))).await));
            } else if let Ok(reply) = connection.request("resources/subscribe", Object::new().with("uri", uri)).await {
                confirm(reply.map(drop));
            }
            std::future::pending::<()>().await;
        };
        tokio::select! {
            () = subscribe => {}
            _ = connection.closed() => {}
        }
    }
}

async fn unsubscribe(shared: &Shared, uri: &str) {
    let wanted_again = shared.subscriptions.lock().get(uri).is_some_and(|subscription| subscription.strong_count() > 0);
    let connection = shared.state.borrow().connection().cloned();
    if let Some(connection) = connection.filter(|connection| connection.era() == Era::Legacy && !wanted_again) {
        _ = timeout(CONFIRM_WITHIN, connection.request("resources/unsubscribe", Object::new().with("uri", uri))).await;
    }
}

/// Opens whatever stream carries the server's list changes. A legacy server on stdio needs none.
pub(super) async fn follow_changes(connection: &Arc<Connection>) {
    match (connection.era(), &connection.wire) {
        (Era::Legacy, Wire::Stdio(_)) => {}
        (Era::Legacy, Wire::Http(wire)) => wire.follow(connection).await,
        (Era::Modern, _) => {
            let announces =
                |list| connection.description().is_some_and(|description| description.has_flag(list, "listChanged"));
            let filter = LISTS
                .iter()
                .filter(|(list, ..)| announces(list))
                .fold(Object::new(), |filter, (_, key, _)| filter.with(*key, &true));
            if !filter.is_empty() {
                // Tools may have changed while no stream was open.
                listen(connection, filter, || connection.shared.state.send_modify(|state| state.wanted += 1)).await;
            }
        }
    }
}

/// Keeps a `subscriptions/listen` open, until the server refuses it for good.
async fn listen(connection: &Arc<Connection>, filter: Object, opened: impl Fn()) -> RpcError {
    loop {
        let (acknowledge, acknowledged) = oneshot::channel();
        let request = Request::new(Era::Modern, "subscriptions/listen", Object::new().with("notifications", &filter));
        let mut stream = pin!(connection.send(Request { acknowledged: Some(acknowledge), ..request }));
        let ended = tokio::select! {
            ended = &mut stream => ended,
            Ok(()) = acknowledged => {
                opened();
                stream.await
            }
        };
        match ended {
            Ok(Err(error)) if matches!(error.code, METHOD_NOT_FOUND | gerbang_core::rpc::INVALID_PARAMS) => {
                return error;
            }
            _ => sleep(REOPEN_AFTER).await,
        }
    }
}
