//! Delivers the servers' change notices: to a legacy client's standing stream, or to a modern one's `listen`.

use std::sync::Arc;

use gerbang_core::json::{Object, RawValue};
use gerbang_core::rpc::RpcError;
use tokio::sync::mpsc;

use super::Service;
use crate::peer::Outlet;
use crate::protocol::{self as p, LISTS};
use crate::wire::message;
use crate::{Client, Notice};

const QUEUE: usize = 256;
const MOST_SUBSCRIPTIONS: usize = 1000;

pub(super) fn check_subscriptions(count: usize) -> Result<(), RpcError> {
    match count <= MOST_SUBSCRIPTIONS {
        true => Ok(()),
        false => {
            Err(RpcError::invalid_params(format!("A client may subscribe to at most {MOST_SUBSCRIPTIONS} resources")))
        }
    }
}

/// Makes `outlet` the legacy client's standing stream, until it closes or another takes its place.
pub(super) fn stand(service: Arc<dyn Service>, client: Client, outlet: Outlet) {
    let Some(peer) = client.peer.clone() else { return };
    peer.standing.send_replace(Some(outlet.clone()));
    let mut standing = peer.standing.subscribe();
    tokio::spawn(async move {
        let deliver = async {
            let (sink, mut notices) = mpsc::channel(QUEUE);
            let _hold = service.watch(&client, sink).await.ok()?;
            while let Some(notice) = notices.recv().await {
                let is_wanted = match notice.method {
                    p::RESOURCE_UPDATED => is_about(&notice, peer.subscriptions.lock().keys()),
                    p::LOG_MESSAGE => peer.log_level.lock().admits(&notice.params),
                    _ => true,
                };
                if is_wanted {
                    outlet.send(message::notification(notice.method, &notice.params)).await.ok()?;
                }
            }
            // No server has anything to announce, but the stream still carries their requests.
            std::future::pending::<Option<()>>().await
        };
        tokio::select! {
            biased;
            _ = standing.changed() => return,
            () = outlet.closed() => {}
            _ = deliver => {}
        }
        peer.standing.send_replace(None);
    });
}

/// Serves `subscriptions/listen`. It ends only in an error, or by being dropped.
pub(super) async fn listen(
    service: &dyn Service,
    client: &Client,
    id: &RawValue,
    params: &Object,
    outlet: &Outlet,
) -> RpcError {
    let deliver = async {
        let filter: Object =
            params.get("notifications").ok_or_else(|| RpcError::invalid_params("`notifications` must be an object"))?;
        let mut uris: Vec<String> = filter.get("resourceSubscriptions").unwrap_or_default();
        check_subscriptions(uris.len())?;
        let description = service.describe(client).await?;
        let (sink, mut notices) = mpsc::channel(QUEUE);
        let mut holds = vec![service.watch(client, sink).await?];
        for uri in std::mem::take(&mut uris).into_iter().filter(|_| description.has_flag("resources", "subscribe")) {
            if let Ok(hold) = service.subscribe(client, &uri).await {
                holds.push(hold);
                uris.push(uri);
            }
        }
        let lists: Vec<_> = LISTS
            .iter()
            .filter(|(list, key, _)| filter.get(key) == Some(true) && description.capabilities.has(list))
            .collect();
        let mut agreed = lists.iter().fold(Object::new(), |agreed, (_, key, _)| agreed.with(*key, &true));
        if !uris.is_empty() {
            agreed.set("resourceSubscriptions", &uris);
        }
        let send = async |method, mut params: Object| {
            params.edit_meta(|meta| meta.set(p::SUBSCRIPTION_KEY, id));
            outlet
                .send(message::notification(method, &params))
                .await
                .map_err(|_| RpcError::internal("The client is not reading"))
        };
        send(p::ACKNOWLEDGED, Object::new().with("notifications", &agreed)).await?;
        while let Some(notice) = notices.recv().await {
            let is_listed = lists.iter().any(|(.., method)| *method == notice.method);
            if is_listed || (notice.method == p::RESOURCE_UPDATED && is_about(&notice, &uris)) {
                send(notice.method, notice.params).await?;
            }
        }
        std::future::pending::<Result<std::convert::Infallible, RpcError>>().await
    };
    let Err(error) = deliver.await;
    error
}

/// A server may announce a change to something beneath the resource that was subscribed to.
fn is_about<'a>(notice: &Notice, uris: impl IntoIterator<Item = &'a String>) -> bool {
    let changed: String = notice.params.get("uri").unwrap_or_default();
    let covers = |uri: &String| {
        changed
            .strip_prefix(uri.as_str())
            .is_some_and(|rest| rest.is_empty() || uri.ends_with('/') || rest.starts_with(['/', '#', '?']))
    };
    uris.into_iter().any(covers)
}
