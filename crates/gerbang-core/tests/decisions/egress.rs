use gerbang_core::config::{Credential, Needs};
use gerbang_core::egress::{
    AllowList, Destination, HostRule, Reach, is_credential_header, is_public, join, request_target,
};

use crate::try_config;

fn credential(url: &str) -> Result<Credential, toml::de::Error> {
    toml::from_str(&format!("url = '{url}'\nenv = 'URL'\nheaders = {{ X-Acme-Key = 'real', X-Version = '1' }}"))
}

fn list(entries: &str) -> AllowList {
    AllowList(entries.split(' ').map(|entry| entry.parse().unwrap()).collect())
}

#[test]
fn special_addresses_are_not_public_in_any_form() {
    let special = "0.0.0.0 10.255.255.255 100.64.0.1 127.8.8.8 169.254.169.254 172.31.0.1 192.0.0.8 192.168.1.1 \
                   198.19.0.1 203.0.113.5 224.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:10.0.0.1 64:ff9b::7f00:1 \
                   64:ff9b:1::1 100::1 2001::1 2001:db8::1 2002:7f00:1:: 3fff::1 fd00:ec2::254 fe80::1 fec0::1 ff02::1";
    let public = "9.255.255.255 11.0.0.0 100.128.0.0 172.32.0.0 198.20.0.0 223.1.1.1 ::ffff:11.0.0.1 64:ff9b::b00:1 \
                  2001:200::1 2a00::1";
    for (addresses, expected) in [(special, false), (public, true)] {
        for address in addresses.split_whitespace() {
            assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
        }
    }
}

#[test]
fn a_url_with_two_readings_is_refused() {
    for url in [
        "https://a.example@b.example/",
        "https://a.example\\@b.example/",
        "https://b.example\\.a.example/",
        "https://2130706433/",
        "https://0x7f.1/",
        "https://127.1/",
        "https://0177.0.0.1/",
        "https://127.0.0.1./",
        "https://%31%32%37.0.0.1/",
        "https://①②⑦.0.0.1/",
        "https://a。example/",
        "https://[fe80::1%25eth0]/",
        "https://a.example:+443/",
        "https://a.example:99999/",
        "https://a.ex\tample/",
        " https://a.example/",
        "https:///a.example/",
        "https:a.example",
        "file:///etc/hostname",
        "tcp://a.example:443",
    ] {
        assert!(Destination::of_url(url).is_err(), "{url}");
    }
}

#[test]
fn an_entry_admits_what_it_names_and_a_denial_names_the_entry_that_would() {
    let allowed = list("a.example *.b.example c.example/docs/ localhost http://127.0.0.1:8099 tcp://db.internal:5432");
    for (target, expected) in [
        ("HTTPS://A.Example.:443/x?y", Ok(Reach::Public)),
        ("a.example:443", Ok(Reach::Public)),
        ("https://x.y.b.example", Ok(Reach::Public)),
        ("https://c.example/docs", Ok(Reach::Public)),
        ("https://c.example/docs/a..b?up=/../", Ok(Reach::Public)),
        ("http://127.0.0.1:8099/a", Ok(Reach::Any)),
        ("db.internal:5432", Ok(Reach::Any)),
        ("http://a.example/", Err("http://a.example:80")),
        ("https://a.example:8443/", Err("https://a.example:8443")),
        ("https://x.a.example/", Err("x.a.example")),
        ("https://b.example/", Err("b.example")),
        ("https://notb.example/#.b.example", Err("notb.example")),
        ("https://c.example/docs2", Err("c.example")),
        ("https://c.example/docs/../admin", Err("c.example")),
        ("https://c.example/docs/%252e%2E%2fadmin", Err("c.example")),
        ("https://c.example/docs/..;/admin", Err("c.example")),
        ("c.example:443", Err("c.example")),
        ("https://localhost/", Err("https://localhost:443")),
        ("db.internal:5433", Err("tcp://db.internal:5433")),
    ] {
        let to = if target.contains("://") { Destination::of_url(target) } else { Destination::of_tunnel(target) };
        let to = to.unwrap();
        assert_eq!(allowed.admit(&to).map_err(|denial| denial.entry), expected.map_err(String::from), "{target}");
        expected.err().into_iter().for_each(|entry| assert!(list(entry).admit(&to).is_ok(), "{entry}"));
    }
}

#[test]
fn only_a_host_that_is_named_in_full_may_be_private() {
    let (named, private) = (Destination::of_url("https://a.example").unwrap(), "10.0.0.1".parse().unwrap());
    for (entry, passes) in [("a.example", false), ("https://*:443", false), ("https://a.example:443", true)] {
        assert_eq!(list(entry).admit(&named).unwrap().admit(&named, private).is_ok(), passes, "{entry}");
    }
    for url in ["https://[::ffff:127.0.0.2]/", "https://intranet/", "https://printer.local/", "https://10.0.0.1/"] {
        assert!(list("*").admit(&Destination::of_url(url).unwrap()).is_err(), "{url}");
    }
}

#[test]
fn an_entry_that_cannot_mean_what_it_seems_to_is_refused() {
    for entry in ["", "a.example:8443", "ftp://a.example:21", "tcp://db", "a*.example", "*.10.0.0.1", "a.example/x/*"] {
        assert!(entry.parse::<HostRule>().is_err(), "{entry}");
    }
}

#[test]
fn a_reference_is_resolved_as_in_rfc_3986() {
    for (reference, expected) in [
        ("g", "/b/c/g"),
        ("./g/", "/b/c/g/"),
        ("/g", "/g"),
        ("?y", "/b/c/d;p?y"),
        ("g?y/../x#s", "/b/c/g?y/../x"),
        ("", "/b/c/d;p?q"),
        ("..", "/b/"),
        ("../../../g", "/g"),
        ("/.//g", "//g"),
    ] {
        assert_eq!(join("http://a/b/c/d;p?q", reference), format!("http://a{expected}"), "{reference}");
    }
    assert_eq!(
        [join("https://a/b", "//g"), join("https://a?x/y", "g"), join("https://a", "g:h")],
        ["https://g", "https://a/g", "g:h"]
    );
    assert_eq!(["https://a?x", "https://a/é b%20?c#d"].map(request_target), ["/?x", "/%C3%A9%20b%20?c"]);
}

#[test]
fn credentials_are_told_from_what_an_api_needs() {
    let theirs = "authorization cookie x-api-key apikey x-goog-api-key private-token x-auth-email x-metabase-session";
    let needed = "accept content-type idempotency-key mcp-session-id anthropic-version x-author keep-alive";
    assert!(theirs.split(' ').all(is_credential_header) && !needed.split(' ').any(is_credential_header));
    let credential = credential("https://a.example/v1").unwrap();
    let query = "author=a&KEY=1&access%5Ftoken[]=2&q=key&x=1;sig=3&x_acme_key=4&pageToken=b&X-Amz-Signature=5";
    assert_eq!(credential.clean_query(query), "author=a&q=key&pageToken=b");
    assert_eq!(credential.secrets().collect::<Vec<_>>(), ["real"]);
    assert_eq!(credential.local_url(([127, 0, 0, 1], 9).into()), "http://127.0.0.1:9/v1");
}

#[test]
fn a_host_with_a_credential_is_closed_but_for_another_service_named_in_full() {
    let allowed = list("* https://*:8444 https://a.example:8443 https://a.example:443 tcp://a.example:5432");
    let credential = credential("https://a.example:8443/v1").unwrap();
    for (to, is_open) in [
        ("a.example:8443", false),
        ("a.example:443", false),
        ("a.example:8444", false),
        ("a.example:5432", true),
        ("b.example:443", true),
    ] {
        assert_eq!(credential.keep_out(&Destination::of_tunnel(to).unwrap(), &allowed).is_ok(), is_open, "{to}");
    }
}

#[test]
fn a_fault_in_the_settings_names_its_fix() {
    for (text, hint) in [
        ("egress.proxy = 'proxy.internal:4750'", "http://host:port"),
        ("egress.proxy = 'http://me:word@proxy.internal:4750'", "no user name"),
        ("egress.idel = '1m'", "Did you mean `idle`?"),
        ("egress.connections = 0", "from 1 to"),
        ("servers.web.builtin = 'fetch'", "needs `hosts`"),
        ("servers.web.builtin = 'fech'", "Did you mean `fetch`?"),
        ("servers.web = { builtin = 'fetch', hosts = 'tcp://db:1' }", "cannot be fetched"),
        ("servers.web = { builtin = 'fetch', hosts = '*', headers.A = 'b' }", "takes no"),
        ("servers.web = { command = ['x'], hosts = '*' }", "goes with `builtin"),
    ] {
        let error = try_config(text, Needs::Everything).unwrap_err();
        assert!(error.message.contains(hint), "{text}: {error}");
    }
    for (url, hint) in [("a.example", "https://"), ("https://a.example/?key=1", "query"), ("http://localhost", ":80")] {
        assert!(credential(url).unwrap_err().message().contains(hint), "{url}");
    }
}
