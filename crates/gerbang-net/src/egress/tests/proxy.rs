use std::net::SocketAddr;
use std::sync::Arc;

use gerbang_core::egress::{Destination, Scheme};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::{World, ask, listening, rest, sent, until, world};

async fn proxy(entries: &str, settings: &str) -> (Arc<World>, SocketAddr) {
    let (world, egress) = world(entries, settings).await;
    (world, listening(|listener| egress.serve_proxy(listener)).await)
}

async fn tunnel(proxy: SocketAddr, to: &str) -> TcpStream {
    let mut stream = sent(proxy, &format!("CONNECT {to} HTTP/1.1\r\n\r\n")).await;
    assert!(until(&mut stream, "\r\n\r\n").await.starts_with("HTTP/1.1 200"));
    stream
}

/// What the server echoes of `bytes`.
async fn echo(mut stream: TcpStream, bytes: &[u8]) -> Vec<u8> {
    let ((mut from, mut to), mut echoed) = (stream.split(), Vec::new());
    let write = async {
        to.write_all(bytes).await?;
        to.shutdown().await
    };
    _ = tokio::join!(write, from.read_to_end(&mut echoed));
    echoed
}

fn hello(name: &'static str) -> Vec<u8> {
    let config = Arc::new(crate::tls::config(Scheme::Http).unwrap());
    let mut bytes = Vec::new();
    rustls::ClientConnection::new(config, name.try_into().unwrap()).unwrap().write_tls(&mut bytes).unwrap();
    bytes
}

#[tokio::test]
async fn a_refusal_names_its_cause_and_looks_nothing_up() {
    let (world, proxy) = proxy("a.example http://b.example/docs api.example http://api.example", "").await;
    for (line, status, cause) in [
        ("CONNECT leak.example:443", 403, "leak.example:443 is not allowed"),
        ("CONNECT a.example:22", 403, "a.example:22 is not allowed"),
        ("CONNECT b.example:80", 403, "which a tunnel hides"),
        ("CONNECT API.example.:443", 403, "has a credential, so only the URL in API_URL"),
        ("GET http://api.example/v1", 403, "has a credential"),
        ("GET http://a.example/", 403, "http://a.example is not allowed"),
        ("GET http://b.example/docs/%2e%2e/admin", 403, "only under other paths"),
        ("GET http://b.example@leak.example/docs", 400, "user name"),
        ("CONNECT 2130706433:443", 400, "unusual way"),
        ("GET /docs", 400, "this is a proxy"),
    ] {
        let answer = ask(proxy, line, "host: b.example\r\n").await;
        assert!(answer.starts_with(&format!("HTTP/1.1 {status} ")) && answer.matches(cause).count() == 2, "{answer}");
        assert!(status == 400 || world.last_log().contains(cause), "{line}");
    }
    assert!(world.traffic.lock().is_empty());
}

#[tokio::test]
async fn each_request_of_a_connection_is_judged_and_names_the_judged_host() {
    let (world, proxy) = proxy("http://a.example", "").await;
    let headers = "host: other.example\r\nproxy-authorization: x\r\nconnection: x-hop\r\nx-hop: 1\r\nx-kept: 1";
    let mut stream = sent(proxy, &format!("GET http://a.example?q=1 HTTP/1.1\r\n{headers}\r\n\r\n")).await;
    assert!(!until(&mut stream, "hello").await.contains("keep-alive"));
    let mut lines: Vec<_> = world.heads.lock()[0].trim().lines().map(String::from).collect();
    lines.sort();
    assert_eq!(lines, ["get /?q=1 http/1.1", "host: a.example", "x-kept: 1"]);
    stream.write_all(b"GET http://other.example/ HTTP/1.1\r\n\r\n").await.unwrap();
    assert!(until(&mut stream, "\r\n").await.starts_with("HTTP/1.1 403"));
}

#[tokio::test]
async fn a_body_with_two_lengths_goes_on_with_one() {
    let (world, proxy) = proxy("http://a.example", "").await;
    let request = "POST http://a.example/upload HTTP/1.1\r\ncontent-length: 1\r\ntransfer-encoding: chunked";
    let mut stream = sent(proxy, &format!("{request}\r\n\r\n3\r\nend\r\n0\r\n\r\n")).await;
    until(&mut stream, "\r\n").await;
    assert!(!world.heads.lock()[0].contains("content-length"));
}

#[tokio::test]
async fn a_tunnel_and_a_forwarder_carry_every_byte_past_a_half_close() {
    let (world, egress) = world("tcp://db.internal:5432", "").await;
    let to = |authority| Destination::of_tunnel(authority).unwrap();
    let proxy = listening(|listener| egress.clone().serve_proxy(listener)).await;
    let allowed = listening(|listener| egress.clone().serve_forwarder(listener, to("db.internal:5432"))).await;
    let other = listening(|listener| egress.clone().serve_forwarder(listener, to("db.internal:22"))).await;
    let bytes: Vec<_> = (0..8_000_000_u32).map(|index| (index % 251) as u8).collect();
    assert!(echo(tunnel(proxy, "db.internal:5432").await, &bytes).await == bytes);
    assert!(echo(sent(allowed, "").await, &bytes).await == bytes);
    let early = sent(proxy, "CONNECT db.internal:5432 HTTP/1.0\r\n\r\nearly").await;
    assert!(until(&mut { early }, "early").await.contains(" 200 "));
    assert_eq!(echo(sent(other, "").await, b"x").await, b"");
    assert!(world.last_log().contains("\"tcp://db.internal:22\" would allow"));
}

#[tokio::test]
async fn a_tunnel_cannot_ask_tls_for_another_host() {
    let (world, proxy) = proxy("a.example b.example api.example", "").await;
    let in_two_records = |hello: Vec<u8>| {
        let record = |part: &[u8]| [&hello[..3], &u16::try_from(part.len()).unwrap().to_be_bytes(), part].concat();
        [record(&hello[5..40]), record(&hello[40..])].concat()
    };
    for (opening, refusal) in [
        (hello("A.example"), None),
        (in_two_records(hello("b.example")), None),
        (hello("other.example"), Some("other.example:443 is not allowed")),
        (hello("api.example"), Some("has a credential")),
        (in_two_records(hello("third.example")), Some("third.example:443 is not allowed")),
        ([&[21, 3, 3, 0, 2, 1, 90], &hello("other.example")[..]].concat(), Some("cannot be read")),
        (hello("a.example")[..60].to_vec(), Some("cannot be read")),
    ] {
        let echoed = echo(tunnel(proxy, "a.example:443").await, &opening).await;
        assert_eq!(echoed, if refusal.is_none() { opening } else { Vec::new() }, "{refusal:?}");
        assert!(world.last_log().contains(refusal.unwrap_or("egress allowed")), "{}", world.last_log());
    }
}

#[tokio::test]
async fn each_cap_ends_a_connection_and_is_reported() {
    for (settings, path) in
        [("transfer = '1MiB'", "endless"), ("idle = '200ms'", "events"), ("lifetime = '200ms'", "endless")]
    {
        for is_tunnel in [false, true] {
            let (world, proxy) = proxy("http://a.example", settings).await;
            let start = if is_tunnel { "CONNECT a.example:80 HTTP/1.1\r\n\r\nGET " } else { "GET http://a.example" };
            let mut stream = sent(proxy, &format!("{start}/{path} HTTP/1.1\r\n\r\n")).await;
            let carried = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await.unwrap_or_default();
            let cap = format!("(egress.{})", settings.split(' ').next().unwrap());
            assert!(world.log.lock().iter().any(|line| line.ends_with(&cap)), "{cap}");
            assert!(!cap.contains("transfer") || carried < 2 << 20);
        }
    }
}

#[tokio::test]
async fn too_many_connections_and_too_long_a_head_are_refused() {
    let (world, proxy) = proxy("http://a.example", "connections = 1").await;
    let first = tunnel(proxy, "a.example:80").await;
    let answer = ask(proxy, "GET http://a.example/", "").await;
    assert!(answer.starts_with("HTTP/1.1 503") && world.last_log().contains("egress.connections"), "{answer}");
    echo(first, b"x").await;
    let answer = ask(proxy, "GET http://a.example/", &format!("x: {}\r\n", "x".repeat(64 << 10))).await;
    assert!(answer.starts_with("HTTP/1.1 431"), "{answer}");
}

#[tokio::test]
async fn connections_end_with_their_listener() {
    let (world, egress) = world("http://a.example", "").await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut stream = sent(listener.local_addr().unwrap(), "GET http://a.example/events HTTP/1.1\r\n\r\n").await;
    let serving = tokio::spawn(egress.serve_proxy(listener));
    until(&mut stream, "data: first").await;
    serving.abort();
    rest(&mut stream).await;
    world.logs("hung up on").await;
}
