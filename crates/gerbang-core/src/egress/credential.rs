//! Keeps a program from using a key of its own at a host for which Gerbang holds one.

use percent_encoding::percent_decode_str;

use super::{AllowList, Denial, Destination, Reach};
use crate::config::Credential;

/// A header with a word that ends in one of these carries a credential.
const HEADER_WORDS: &str = "auth authentication authorization cookie cookie2 credential credentials jwt key password \
                            secret session signature token";
const HARMLESS_HEADERS: [&str; 3] = ["idempotency-key", "idempotency-token", "mcp-session-id"];
/// Whole names, since `page_token`, `sort_key` and `author` are no credentials.
const PARAMETERS: &str = "accesskey accesstoken apikey apisecret apitoken appid appkey auth authkey authorization \
                          authtoken awsaccesskeyid bearertoken clientsecret hapikey idtoken jobtoken jwt key \
                          oauthtoken password privatetoken secret sig signature subscriptionkey token xamzcredential \
                          xamzsecuritytoken xamzsignature xapikey xgoogcredential xgoogsignature";

/// `name` is in lower case.
pub fn is_credential_header(name: &str) -> bool {
    let is_telling = |word: &str| HEADER_WORDS.split(' ').any(|telling| word.ends_with(telling));
    name.split(['-', '_', '.']).any(is_telling) && !HARMLESS_HEADERS.iter().any(|harmless| name.ends_with(harmless))
}

impl Credential {
    /// A query without the parameters that carry a credential, or that are named like one of its headers.
    pub fn clean_query(&self, query: &str) -> String {
        let is_credential = |pair: &str| {
            let name = letters(pair.split('=').next().unwrap_or_default());
            PARAMETERS.split(' ').any(|known| known == name)
                || self.headers.keys().any(|header| letters(header.as_str()) == name)
        };
        // Some servers also split at `;`.
        query.split('&').filter(|pair| !pair.split(';').any(is_credential)).collect::<Vec<_>>().join("&")
    }

    /// Refuses any way to its host but its endpoint. A port that `allowed` names in full is another service.
    pub fn keep_out(&self, to: &Destination, allowed: &AllowList) -> Result<(), Denial> {
        let is_other_service = ![self.url.port, 80, 443].contains(&to.port) && allowed.admit(to) == Ok(Reach::Any);
        if to.host != self.url.host || is_other_service {
            return Ok(());
        }
        Err(Denial::outright(format!("{} has a credential, so only the URL in {} leads to it", to.host, self.env)))
    }
}

/// `Access%5FToken[]` is `accesstoken`.
fn letters(name: &str) -> String {
    let decoded = percent_decode_str(name).take_while(|byte| *byte != b'[');
    decoded.filter(u8::is_ascii_alphanumeric).map(|byte| char::from(byte.to_ascii_lowercase())).collect()
}
