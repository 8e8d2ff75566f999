use std::net::SocketAddr;
use std::sync::Arc;

use super::{World, ask, credential, listening, sent, until, world};

async fn endpoint() -> (Arc<World>, SocketAddr) {
    let (world, egress) = world("", "").await;
    (world, listening(|listener| egress.serve_credential(listener, credential())).await)
}

#[tokio::test]
async fn the_real_credential_takes_the_place_of_the_programs() {
    let (world, endpoint) = endpoint().await;
    let theirs = "Authorization authorization Cookie X-Api-Key api_key PRIVATE-TOKEN X-Tenant x_tenant Host \
                  X-HTTP-Method-Override X-Original-URL X-Forwarded-Host";
    let headers: String = theirs.split(' ').map(|name| format!("{name}: theirs\r\n")).collect();
    let headers = headers + "Connection: authorization\r\nIdempotency-Key: 7\r\n";
    assert!(ask(endpoint, "GET /v1/a?api_key=theirs&page_token=2", &headers).await.ends_with("hello"));
    let mut lines: Vec<_> = world.heads.lock()[0].trim().lines().map(String::from).collect();
    lines.sort();
    let expected = "authorization: bearer real, get /v1/a?page_token=2 http/1.1, host: api.example, idempotency-key: 7, x-tenant: ours";
    assert_eq!(
        (lines.join(", ").as_str(), world.last_log().as_str()),
        (expected, "egress allowed: http://api.example")
    );
}

#[tokio::test]
async fn nothing_is_sent_outside_the_base_url_or_to_be_echoed() {
    let (world, endpoint) = endpoint().await;
    let paths = "/ /v10 /v1/../admin /v1/%2E%2e/admin /v1/..%2fadmin /v1/%252e%252e/admin /v1/..;/admin //v1 \
                 /v1/..\\admin http://other.example/admin";
    let others = ["TRACE /v1", "trace /v1", "TRACK /v1", "CONNECT api.example:80", "OPTIONS *"].map(String::from);
    for line in paths.split(' ').map(|path| format!("GET {path}")).chain(others) {
        assert!(ask(endpoint, &line, "").await.starts_with("HTTP/1.1 403"), "{line}");
    }
    assert!(world.traffic.lock().is_empty());
    ask(endpoint, "GET http://other.example/v1", "").await;
    assert_eq!(*world.traffic.lock(), ["look up api.example", "connect 11.0.0.1:80"]);
}

#[tokio::test]
async fn a_redirect_is_handed_back_and_never_followed() {
    let (world, endpoint) = endpoint().await;
    let cases = [("http://api.example/v1/b?c", "/v1/b?c"), ("http://other.example/v1", "http://other.example/v1")];
    for (location, expected) in cases {
        let answer = ask(endpoint, &format!("GET /v1/go?{location}"), "").await;
        assert!(answer.contains(&format!("location: {expected}\r\n")) && !answer.contains("cookie"), "{answer}");
    }
    assert_eq!(world.heads.lock().len(), 2);
}

#[tokio::test]
async fn bodies_stream_both_ways() {
    let (world, endpoint) = endpoint().await;
    // Neither of these bodies ever ends.
    let mut upload = sent(endpoint, "POST /v1/upload HTTP/1.1\r\ncontent-length: 999\r\n\r\nthe end").await;
    until(&mut upload, "\r\n7").await;
    let mut events = sent(endpoint, "GET /v1/events HTTP/1.1\r\n\r\n").await;
    until(&mut events, "data: first\n\n").await;
    drop(events);
    world.logs("hung up on").await;
}
