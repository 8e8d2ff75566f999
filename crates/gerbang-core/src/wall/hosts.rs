//! The `hosts` check. It goes by the URL alone, and looks no name up.

use serde_json::Value;

use super::limits::entries;
use crate::egress::{AllowList, Destination, HostRule, Scheme};

pub(crate) fn parse_hosts(configured: &Value) -> Result<AllowList, String> {
    let entries = entries(configured).ok_or("`hosts` is a list such as [\"example.org\", \"example.net/docs\"]")?;
    let parse = |entry: &str| match entry.parse::<HostRule>()? {
        rule if rule.scheme == Scheme::Tcp => Err(format!("`hosts` is for https and http, so `{rule}` admits no URL")),
        rule => Ok(rule),
    };
    entries.into_iter().map(parse).collect::<Result<_, _>>().map(AllowList)
}

/// The error says what was expected.
pub(super) fn check(url: &str, allowed: &AllowList) -> Result<(), String> {
    let fault = match Destination::of_url(url) {
        Err(fault) => fault,
        // A server that takes several URLs may split the text there.
        Ok(_) if url.contains(char::is_whitespace) => "holds a space, which is written %20",
        Ok(to) if allowed.admit(&to).is_ok() => return Ok(()),
        Ok(to) if !to.host.may_be_public() => "has a host that is not public",
        Ok(_) => "has another scheme, host, port or path",
    };
    let in_full = |rule: String| if rule.contains("://") { rule } else { format!("https://{rule}") };
    let places: Vec<_> = allowed.0.iter().map(HostRule::to_string).map(in_full).collect();
    Err(format!("expected a URL under {}, but this one {fault}", places.join(" or ")))
}
