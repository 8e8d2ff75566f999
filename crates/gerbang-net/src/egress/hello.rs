//! Finds the server name in a tunnel's first bytes.

use std::io;
use std::ops::RangeInclusive;

use gerbang_core::egress::Host;
use rustls::server::Acceptor;
use tokio::io::{AsyncRead, AsyncReadExt};

/// All of them, since a server may skip a record that stands before the hello.
const TLS_RECORDS: RangeInclusive<u8> = 20..=24;
const LARGEST_HELLO: usize = 64 * 1024;
const UNREADABLE: &str = "the server name cannot be read";

/// The bytes that were read, and the name in them. There is none if they are not TLS, or state none.
pub(super) async fn read(
    program: &mut (impl AsyncRead + Unpin),
) -> io::Result<(Vec<u8>, Result<Option<Host>, &'static str>)> {
    let (mut opening, mut acceptor) = (Vec::with_capacity(4096), Acceptor::default());
    let name = loop {
        let known = opening.len();
        let length = program.read_buf(&mut opening).await?;
        if !opening.first().is_some_and(|first| TLS_RECORDS.contains(first)) {
            break Ok(None);
        }
        match feed(&mut acceptor, &opening[known..]) {
            Some(name) => break name,
            None if length == 0 || opening.len() > LARGEST_HELLO => break Err(UNREADABLE),
            None => {}
        }
    };
    Ok((opening, name))
}

/// `None` until the hello is whole.
fn feed(acceptor: &mut Acceptor, mut bytes: &[u8]) -> Option<Result<Option<Host>, &'static str>> {
    while !bytes.is_empty() {
        match (acceptor.read_tls(&mut bytes), acceptor.accept()) {
            (Ok(1..), Ok(None)) => {}
            (_, Ok(Some(accepted))) => {
                return Some(accepted.client_hello().server_name().map(str::parse).transpose().map_err(|_| UNREADABLE));
            }
            _ => return Some(Err(UNREADABLE)),
        }
    }
    None
}
