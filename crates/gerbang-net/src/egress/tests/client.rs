use std::time::Duration;

use http::{HeaderMap, HeaderName};

use super::world;
use crate::egress::dial::System;
use crate::egress::{Caps, Egress, Network};

async fn get(egress: &Egress, url: &str) -> String {
    let headers = [("authorization", "secret"), ("x-custom", "secret"), ("accept", "text/plain")];
    let headers = headers.map(|(name, value)| (HeaderName::from_static(name), value.parse().unwrap()));
    match egress.get(url, HeaderMap::from_iter(headers), Caps { bytes: 1 << 20, time: Duration::from_secs(60) }).await {
        Ok(fetched) => String::from_utf8_lossy(&fetched.body).into_owned(),
        Err(error) => error.to_string(),
    }
}

#[tokio::test]
async fn the_systems_resolver_is_asked_for_addresses() {
    let addresses = System.resolve("localhost").await.unwrap();
    assert!(!addresses.is_empty() && addresses.iter().all(|address| address.is_loopback()));
}

#[tokio::test]
async fn a_name_is_looked_up_once_and_the_checked_address_is_dialled() {
    let (world, egress) = world("http://*", "").await;
    assert_eq!(get(&egress, "http://rebinding.example/").await, "hello");
    assert_eq!(
        get(&egress, "http://rebinding.example/").await,
        "rebinding.example resolves to 10.0.0.1, which is not public"
    );
    assert!(world.last_log().ends_with("The entry \"http://rebinding.example:80\" would allow it"));
    assert!(get(&egress, "http://mixed.example/").await.contains("not public"));
    assert_eq!(get(&egress, "http://second.example/").await, "hello");
    let expected = "look up rebinding.example, connect 11.0.0.1:80, look up rebinding.example, look up mixed.example, \
                    look up second.example, connect 11.0.0.9:80, connect 11.0.0.1:80";
    assert_eq!((world.traffic.lock().join(", ").as_str(), world.log.lock().len()), (expected, 4));
}

#[tokio::test]
async fn every_redirect_is_judged_again() {
    let (world, egress) = world("http://a.example/docs http://rebinding.example http://*.b.example", "").await;
    for (location, expected) in [
        ("page", "hello"),
        ("//x.b.example/", "hello"),
        ("../admin", "allowed only under other paths"),
        ("http://other.example/", "http://other.example is not allowed"),
        ("http://10.0.0.1/", "http://10.0.0.1 is not allowed"),
        ("http://0x0a.1/", "redirects to a URL that spells an address in an unusual way"),
        ("file:///nowhere", "redirects to a URL that does not start with https://"),
        ("http://api.example/v1", "has a credential"),
        ("http://rebinding.example/go?/again", "resolves to 10.0.0.1"),
        ("", "more than 10 redirects"),
    ] {
        let got = get(&egress, &format!("http://a.example/docs/go?{location}")).await;
        assert!(got.contains(expected), "{location}: {got}");
    }
    assert!(!world.traffic.lock().iter().any(|step| step.contains("other") || step.contains("10.0.0.1")));
}

#[tokio::test]
async fn headers_stay_with_their_origin() {
    let (world, egress) = world("http://* http://a.example:81", "").await;
    let url = "http://a.example/go?/go?http://a.example:81/go?http://a.example/";
    assert_eq!(get(&egress, url).await, "hello");
    let heads = world.heads.lock();
    assert_eq!(heads.iter().map(|head| head.matches("secret").count()).collect::<Vec<_>>(), [2, 2, 0, 0]);
    assert!(heads.iter().all(|head| head.contains("accept: text/plain") && head.contains("encoding: identity")));
}

#[tokio::test]
async fn an_endless_a_compressed_or_a_stalled_body_is_cut() {
    for (path, settings, expected) in [
        ("endless", "", "sent more than 1048576 bytes"),
        ("gzip", "", "sent a compressed body"),
        ("events", "lifetime = '100ms'", "took more than 100ms"),
    ] {
        let (world, egress) = world("http://a.example", settings).await;
        assert!(get(&egress, &format!("http://a.example/{path}")).await.contains(expected), "{path}");
        assert!(world.log.lock().iter().any(|line| line.contains(expected)), "{path}");
    }
}

#[tokio::test]
async fn an_operators_proxy_gets_only_admitted_names_and_looks_them_up_itself() {
    let (world, egress) = world("http://*", "proxy = 'http://proxy.internal:4750'").await;
    assert_eq!(get(&egress, "http://a.example/").await, "hello");
    assert!(get(&egress, "http://10.0.0.2/").await.contains("not a public address"));
    assert!(get(&egress, "https://a.example/").await.contains("not allowed"));
    assert_eq!(*world.traffic.lock(), ["look up proxy.internal", "connect 10.0.0.1:4750"]);
    assert!(world.heads.lock()[0].starts_with("connect a.example:80 http/1.1"));
    get(&egress, "http://banned.example/").await;
    let refusal = "egress.proxy refused banned.example:80 (407 Proxy Authentication Required: not in the ACL)";
    assert_eq!(world.last_log(), format!("egress denied: {refusal}"));
}
