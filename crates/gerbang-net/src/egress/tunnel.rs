//! Carries bytes both ways, for CONNECT and for a forwarded port.

use std::io;

use gerbang_core::egress::{Denial, Destination};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, copy_buf, split};
use tokio::net::TcpListener;

use super::dial::{Duplex, Stream};
use super::listen::Protocol;
use super::meter::Metered;
use super::{Egress, hello};

/// Each way. With a small one, a download spends its time in system calls.
const BUFFER: usize = 256 * 1024;

/// What passes is not looked at: the program believes that it talks to a local address, and may say so in TLS.
pub(super) async fn serve(egress: Egress, listener: TcpListener, to: Destination) {
    let forward = |mut program: Metered| {
        let (egress, to) = (egress.clone(), to.clone());
        async move {
            program.meter.leads_to(&to);
            if let Ok(mut server) = egress.dial(&to, egress.admit(&to)).await {
                _ = tokio::io::copy_bidirectional_with_sizes(&mut program, &mut server, BUFFER, BUFFER).await;
            }
        }
    };
    egress.accept(listener, Protocol::Unknown, forward).await;
}

/// Many sites share an address, and TLS picks one by name. So that name must be allowed too.
pub(super) async fn join_checked(egress: &Egress, to: &Destination, program: impl Duplex, server: Stream) {
    let ((mut from_program, to_program), (from_server, mut to_server)) = (split(program), split(server));
    let up = async {
        let (opening, name) = hello::read(&mut from_program).await?;
        let verdict = match name {
            Ok(Some(host)) if host != to.host => egress.admit(&Destination { host, ..to.clone() }).map(drop),
            Ok(_) => Ok(()),
            Err(fault) => Err(Denial::outright(fault)),
        };
        if let Err(Denial { reason, entry }) = verdict {
            let reason = format!("in the TLS handshake of a tunnel to {}, {reason}", to.origin());
            return Err(io::Error::other(egress.deny(to, Denial { reason, entry })));
        }
        to_server.write_all(&opening).await?;
        pump(from_program, to_server).await
    };
    // The server may be the first to speak.
    _ = tokio::try_join!(up, pump(from_server, to_program));
}

async fn pump(from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) -> io::Result<()> {
    copy_buf(&mut BufReader::with_capacity(BUFFER, from), &mut to).await?;
    to.shutdown().await
}
