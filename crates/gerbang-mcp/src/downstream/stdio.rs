//! Serves one client on a pair of pipes.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use gerbang_core::config::Limits;
use gerbang_core::names::Principal;
use gerbang_core::rpc::RpcError;
use tokio::io::{AsyncRead, AsyncWrite, BufReader};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::Service;
use super::door::{Door, Source};
use crate::Peer;
use crate::peer::Outlet;
use crate::wire::lines::{Line, Splitter};
use crate::wire::message::{self, Invalid, Message};
use crate::wire::outbox::Outbox;

/// How long requests that were already read may take once the input has ended.
const DRAIN: Duration = Duration::from_secs(3);
const LAST_WRITE: Duration = Duration::from_millis(500);

/// Returns when the input ends, the output closes or `stop` fires.
pub async fn serve_stdio(
    service: Arc<dyn Service>,
    principal: Principal,
    limits: Limits,
    (input, output): (impl AsyncRead + Unpin, impl AsyncWrite + Unpin + Send + 'static),
    stop: &CancellationToken,
) {
    let (outbox, write) = Outbox::new(output);
    let mut writer = tokio::spawn(write);
    let (door, peer, requests) = (Door::new(service), Peer::new(Some(outbox.clone())), TaskTracker::new());
    let source = Source { principal, peer: Some(peer.clone()), conversation: None, param_headers: None };
    // The pipeline refuses calls past its limit, so these run out only while responses cannot be written.
    let unanswered = Arc::new(Semaphore::new(2 * limits.calls_in_flight + 256));
    let read = async {
        let (mut input, mut lines) = (BufReader::with_capacity(64 * 1024, input), Splitter::new(limits.message));
        while let Some(line) = lines.read(&mut input).await {
            let (source, outlet) = (source.clone(), Outlet::Pipe(outbox.clone()));
            let work = match line {
                Line::Whole(bytes) if bytes.trim_ascii().is_empty() => None,
                Line::Whole(bytes) => match message::batch(&bytes) {
                    Some(members) => door.receive_batch(&members, source, outlet),
                    None => door.receive(message::parse(&bytes), source, outlet),
                },
                Line::TooLong(outline) => door.receive(oversized(outline.message(), limits.message), source, outlet),
            };
            if let Some(work) = work {
                let permit = unanswered.clone().acquire_owned().await;
                requests.spawn(async move { drop((work.await, permit)) });
                outbox.ready().await;
            }
        }
        door.closing.cancel();
        requests.close();
        _ = timeout(DRAIN, requests.wait()).await;
    };
    tokio::select! {
        () = pin!(read) => {}
        _ = &mut writer => {}
        () = stop.cancelled() => {}
    }
    door.end(&peer);
    requests.close();
    _ = timeout(LAST_WRITE, async {
        requests.wait().await;
        outbox.drained().await;
    })
    .await;
    writer.abort();
}

pub(super) fn too_large(limit: usize) -> RpcError {
    RpcError::invalid_request(format!("The message is larger than {limit} bytes (limits.message)"))
}

fn oversized(outline: Option<Message>, limit: usize) -> Result<Message, Invalid> {
    match outline {
        Some(Message::Request { id, .. }) => Err(Invalid { id, error: too_large(limit) }),
        Some(Message::Response { id, .. }) => Ok(Message::Response { id, reply: Some(Err(too_large(limit))) }),
        _ => Err(Invalid::without_id(too_large(limit))),
    }
}
