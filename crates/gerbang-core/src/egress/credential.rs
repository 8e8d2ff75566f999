//! Tells the headers and query parameters that may carry a credential.

const PARTS: [&str; 9] = ["apikey", "auth", "cookie", "credential", "jwt", "passw", "secret", "session", "token"];

pub fn is_credential(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.ends_with("key") || PARTS.iter().any(|part| name.contains(part))
}
