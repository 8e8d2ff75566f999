//! A server's `builtin` key.

use super::{Endpoint, OneOrMore, ToolSettings};
use crate::egress::{AllowList, Scheme};
use crate::labels::{Data, Effect, Output};
use crate::words::words;

words! {
    Builtin {
        Fetch = "fetch",
    }
}

impl Builtin {
    pub(super) fn endpoint(self, hosts: Option<AllowList>) -> Result<Endpoint, String> {
        let missing = "`builtin = \"fetch\"` needs `hosts`, such as [\"example.org\"], or [\"*\"] for any public host";
        let hosts = hosts.filter(|hosts| !hosts.0.is_empty()).ok_or(missing)?;
        match hosts.0.iter().find(|rule| rule.scheme == Scheme::Tcp) {
            Some(rule) => Err(format!("`{rule}` cannot be fetched. Start it with https:// or http://")),
            None => Ok(Endpoint::Fetch(hosts)),
        }
    }

    /// They need no preset, so that neither `strict` nor `preset = "none"` loses them.
    pub(super) fn labels(self) -> ToolSettings {
        ToolSettings {
            effect: Some(Effect::Read),
            output: Some(Output::Untrusted),
            data: Some(Data::Public),
            outbound: Some(true),
            targets: Some(OneOrMore(vec!["url".into()])),
            follow_links: Some(true),
            ..ToolSettings::default()
        }
    }
}
