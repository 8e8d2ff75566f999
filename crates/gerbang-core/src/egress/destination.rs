//! Reads where a URL leads. A spelling that two URL parsers could read differently is refused, not interpreted.

use std::fmt;
use std::net::IpAddr;

use super::is_public;
use crate::words::words;

const LONGEST_NAME: usize = 253;
/// Names under these are never on the internet.
const LOCAL_DOMAINS: [&str; 8] = ["arpa", "corp", "home", "internal", "lan", "local", "localdomain", "localhost"];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Destination {
    pub scheme: Scheme,
    pub host: Host,
    pub port: u16,
    /// As written, without the query. `None` for a tunnel.
    pub path: Option<String>,
}

words! {
    Scheme {
        Https = "https",
        Http = "http",
        /// A tunnel, which may carry anything.
        Tcp = "tcp",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Host {
    /// In lower case, without a final dot.
    Name(String),
    Address(IpAddr),
}

impl Destination {
    /// The error completes "the URL …".
    pub fn of_url(url: &str) -> Result<Self, &'static str> {
        if url.contains(char::is_control) || url.trim() != url {
            return Err("holds a control character, or has space around it");
        }
        let (scheme, rest) = url.split_once("://").ok_or("does not start with https://")?;
        let scheme = [Scheme::Https, Scheme::Http].into_iter().find(|it| scheme.eq_ignore_ascii_case(it.as_str()));
        let scheme = scheme.ok_or("does not start with https://")?;
        let (authority, rest) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let (host, port) = split_authority(authority)?;
        let path = rest.split(['?', '#']).next().filter(|path| !path.is_empty()).unwrap_or("/");
        Ok(Self { scheme, host: host.parse()?, port: port.or(scheme.port()).unwrap_or(0), path: Some(path.into()) })
    }

    /// The `host:port` of a CONNECT request.
    pub fn of_tunnel(authority: &str) -> Result<Self, &'static str> {
        let (host, port) = split_authority(authority)?;
        Ok(Self { scheme: Scheme::Tcp, host: host.parse()?, port: port.ok_or("has no port")?, path: None })
    }

    pub fn origin(&self) -> String {
        match self.scheme {
            Scheme::Tcp => format!("{}:{}", self.host, self.port),
            scheme if scheme.port() == Some(self.port) => format!("{scheme}://{}", self.host),
            _ => self.in_full(),
        }
    }

    pub(super) fn in_full(&self) -> String {
        let scheme = if self.is_https() { Scheme::Https } else { self.scheme };
        format!("{scheme}://{}:{}", self.host, self.port)
    }

    pub(super) fn narrowest_entry(&self) -> String {
        let is_plain = self.is_https() && self.port == 443 && self.host.may_be_public();
        if is_plain { self.host.to_string() } else { self.in_full() }
    }

    fn is_https(&self) -> bool {
        self.scheme == Scheme::Https || (self.scheme == Scheme::Tcp && self.port == 443)
    }
}

impl Scheme {
    pub fn port(self) -> Option<u16> {
        match self {
            Self::Https => Some(443),
            Self::Http => Some(80),
            Self::Tcp => None,
        }
    }
}

impl Host {
    /// As far as can be told without a look-up.
    pub fn may_be_public(&self) -> bool {
        match self {
            Self::Address(address) => is_public(*address),
            Self::Name(name) => name.rsplit_once('.').is_some_and(|(_, top)| !LOCAL_DOMAINS.contains(&top)),
        }
    }
}

impl std::str::FromStr for Host {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if let Some(inner) = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            return Ok(Self::Address(IpAddr::V6(inner.parse().map_err(|_| "has a malformed IPv6 address")?)));
        }
        if let Ok(address) = text.parse() {
            return Ok(Self::Address(IpAddr::V4(address)));
        }
        let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
        let is_label = |label: &str| {
            !label.is_empty() && label.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
        };
        // Resolvers read `2130706433`, `0x7f.1` and `127.1` as addresses.
        let is_number = |label: &str| label.starts_with("0x") || label.bytes().all(|it| it.is_ascii_digit());
        match () {
            () if !name.is_ascii() => Err("has a host that is not ASCII. Use its xn-- form"),
            () if name.len() > LONGEST_NAME || !name.split('.').all(is_label) => Err("has no valid host"),
            () if name.rsplit('.').next().is_some_and(is_number) => Err("spells an address in an unusual way"),
            () => Ok(Self::Name(name)),
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => f.write_str(name),
            Self::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
            Self::Address(address) => write!(f, "{address}"),
        }
    }
}

pub(super) fn split_authority(authority: &str) -> Result<(&str, Option<u16>), &'static str> {
    if authority.contains('@') {
        return Err("has a user name before its host");
    }
    match authority.rsplit_once(':').filter(|(_, port)| !port.contains(']')) {
        None => Ok((authority, None)),
        Some((host, port)) => {
            let number = port.parse().ok().filter(|number| *number > 0 && !port.starts_with('+'));
            Ok((host, Some(number.ok_or("has no valid port")?)))
        }
    }
}
