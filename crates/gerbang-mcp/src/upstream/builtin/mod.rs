//! The server of `builtin = "fetch"`. It lives in this process, and is reached like one on a pipe.

mod fetch;
mod html;

use std::collections::HashMap;
use std::sync::Arc;

use gerbang_core::egress::AllowList;
use gerbang_core::json::{Json, Object};
use gerbang_core::rpc::RpcError;
use gerbang_net::egress::Egress;
use tokio::io::{BufReader, DuplexStream};
use tokio_util::task::AbortOnDropHandle;

use super::Shared;
use super::connection::{Connection, Failure, Wire};
use crate::Reply;
use crate::protocol::{self, CANCELLED, LEGACY};
use crate::wire::lines::{Line, Splitter};
use crate::wire::message::{self, Message};
use crate::wire::outbox::Outbox;

/// Runs until the connection is closed.
pub(super) fn open(hosts: &AllowList, shared: &Arc<Shared>) -> Arc<Connection> {
    let observer = shared.spec.observer.clone();
    let egress = Egress::new(&shared.spec.egress, hosts.clone(), &[], move |decision| observer.fetched(&decision));
    let (ours, theirs) = tokio::io::duplex(16 * 1024);
    let (outbox, write) = Outbox::new(ours);
    let connection = Connection::new(shared, Wire::Stdio(outbox));
    let served = connection.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = served.closed() => {}
            () = write => {}
            () = serve(theirs, &served, egress) => {}
        }
    });
    connection
}

async fn serve(requests: DuplexStream, connection: &Arc<Connection>, egress: Egress) {
    // What the gateway sends is already within its limits.
    let (mut requests, mut lines) = (BufReader::new(requests), Splitter::new(usize::MAX / 2));
    let mut running = HashMap::<u64, AbortOnDropHandle<()>>::new();
    while let Some(Line::Whole(line)) = lines.read(&mut requests).await {
        running.retain(|_, task| !task.is_finished());
        match message::parse(&line) {
            Ok(Message::Request { id, method, params }) => {
                let Some(id) = message::own_id(&id) else { continue };
                let (connection, egress) = (connection.clone(), egress.clone());
                let task = tokio::spawn(async move {
                    let reply = answer(&egress, &method, &params, &connection.shared).await;
                    let is_too_large = reply.as_ref().is_ok_and(|it| it.size() > connection.shared.spec.limits.message);
                    connection.settle(id, if is_too_large { Err(Failure::TooLarge) } else { Ok(reply) });
                });
                running.insert(id, AbortOnDropHandle::new(task));
            }
            Ok(Message::Notification { method, params }) if method == CANCELLED => {
                running.remove(&params.get("requestId").unwrap_or_default());
            }
            _ => {}
        }
    }
}

async fn answer(egress: &Egress, method: &str, params: &Object, shared: &Shared) -> Reply {
    match method {
        "initialize" => Ok(Object::new()
            .with("protocolVersion", LEGACY[0])
            .with("capabilities", &Object::new().with("tools", &Object::new()))
            .with("serverInfo", &protocol::own_info().with("name", "gerbang-fetch"))),
        "tools/list" => Ok(Object::new().with("tools", &[fetch::definition()])),
        "tools/call" if params.get::<String>("name").as_deref() == Some(fetch::NAME) => {
            Ok(fetch::call(egress, &params.get::<Json>("arguments").unwrap_or_default(), shared.spec.observer.clone())
                .await)
        }
        "tools/call" => Err(RpcError::invalid_params("This server has only the tool `fetch`")),
        _ => Err(RpcError::method_not_found(method)),
    }
}
