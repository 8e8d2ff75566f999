//! Real sockets on a made-up network, in which every address leads to one server that the test started.

mod client;
mod credential;
mod proxy;

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use gerbang_core::config::Credential;
use gerbang_core::egress::AllowList;
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::{Egress, Network};

const CREDENTIAL: &str = "url = 'http://api.example/v1'
    env = 'API_URL'
    headers = { Authorization = 'Bearer real', X-Tenant = 'ours' }";

struct World {
    server: SocketAddr,
    /// Each look-up and connection.
    traffic: Mutex<Vec<String>>,
    /// The head of each request that reached the server, in lower case.
    heads: Mutex<Vec<String>>,
    log: Mutex<Vec<String>>,
}

async fn world(entries: &str, settings: &str) -> (Arc<World>, Egress) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server = listener.local_addr().unwrap();
    let world = Arc::new(World { server, traffic: Mutex::default(), heads: Mutex::default(), log: Mutex::default() });
    let (served, logged) = (world.clone(), world.clone());
    tokio::spawn(async move {
        loop {
            tokio::spawn(serve(served.clone(), listener.accept().await.unwrap().0));
        }
    });
    let allowed = AllowList(entries.split_whitespace().map(|entry| entry.parse().unwrap()).collect());
    let report = move |decision: super::Decision| logged.log.lock().push(decision.to_string());
    let egress = Egress::new(&toml::from_str(settings).unwrap(), allowed, &[credential()], report);
    (world.clone(), egress.on(world))
}

fn credential() -> Credential {
    toml::from_str(CREDENTIAL).unwrap()
}

#[async_trait]
impl Network for World {
    async fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        let (mut traffic, entry) = (self.traffic.lock(), format!("look up {name}"));
        let addresses = match name {
            "rebinding.example" if traffic.contains(&entry) => "10.0.0.1",
            "mixed.example" => "11.0.0.1 ::ffff:10.0.0.1",
            "second.example" => "11.0.0.9 11.0.0.1",
            "db.internal" | "proxy.internal" => "10.0.0.1",
            _ => "11.0.0.1",
        };
        traffic.push(entry);
        Ok(addresses.split(' ').map(|address| address.parse().unwrap()).collect())
    }

    async fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        self.traffic.lock().push(format!("connect {address}"));
        match address.ip().to_string().as_str() {
            "11.0.0.9" => Err(io::ErrorKind::ConnectionRefused.into()),
            _ => TcpStream::connect(self.server).await,
        }
    }
}

impl World {
    fn last_log(&self) -> String {
        self.log.lock().last().cloned().unwrap_or_default()
    }

    async fn logs(&self, words: &str) {
        // The limit only keeps a failing test from hanging.
        let deadline = Instant::now() + Duration::from_secs(20);
        while !self.last_log().contains(words) {
            assert!(Instant::now() < deadline, "{words}");
            tokio::task::yield_now().await;
        }
    }
}

/// Answers by the path's last segment, grants tunnels to itself, and echoes what is not HTTP.
async fn serve(world: Arc<World>, mut stream: TcpStream) -> io::Result<()> {
    let mut first = [0];
    while stream.peek(&mut first).await? > 0 && first[0].is_ascii_uppercase() {
        let head = until(&mut stream, "\r\n\r\n").await;
        world.heads.lock().push(head.to_lowercase());
        let target = head.split(' ').nth(1).unwrap();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let answer = match path.rsplit('/').next().unwrap() {
            "banned.example:80" => "407 No\r\nx-smokescreen-error: not in the ACL\r\n\r\n".into(),
            _ if head.starts_with("CONNECT") => {
                stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
                continue;
            }
            "go" => format!("302 Found\r\nlocation: {query}\r\nset-cookie: a=b\r\n\r\n"),
            "gzip" => "200 OK\r\ncontent-encoding: gzip\r\n\r\nx".into(),
            "upload" => format!("200 OK\r\n\r\n{}", until(&mut stream, "end").await.len()),
            "endless" | "events" => {
                stream.write_all(b"HTTP/1.1 200 OK\r\n\r\ndata: first\n\n").await?;
                while path.ends_with("endless") {
                    stream.write_all(&[b'x'; 1 << 16]).await?;
                }
                _ = stream.read_to_end(&mut Vec::new()).await;
                world.log.lock().push("the server was hung up on".into());
                return Ok(());
            }
            _ => "200 OK\r\ncontent-length: 5\r\nkeep-alive: 1\r\n\r\nhello".into(),
        };
        return stream.write_all(format!("HTTP/1.1 {answer}").as_bytes()).await;
    }
    let (mut from, mut to) = stream.split();
    tokio::io::copy(&mut from, &mut to).await.map(drop)
}

async fn listening<F: Future<Output = ()> + Send + 'static>(serve: impl FnOnce(TcpListener) -> F) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(serve(listener));
    address
}

async fn sent(address: SocketAddr, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(text.as_bytes()).await.unwrap();
    stream
}

/// The whole answer to a request line, which more header lines may follow.
async fn ask(address: SocketAddr, line: &str, headers: &str) -> String {
    let mut stream = sent(address, &format!("{line} HTTP/1.1\r\nconnection: close\r\n{headers}\r\n")).await;
    String::from_utf8(rest(&mut stream).await).unwrap()
}

async fn until(stream: &mut TcpStream, end: &str) -> String {
    let mut text = String::new();
    while !text.ends_with(end) {
        text.push(stream.read_u8().await.unwrap().into());
    }
    text
}

async fn rest(stream: &mut TcpStream) -> Vec<u8> {
    let mut bytes = Vec::new();
    _ = stream.read_to_end(&mut bytes).await;
    bytes
}
