//! The parts of a URL after its host: what is asked for, and where a link or a redirect leads from it.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

const UNSAFE: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'\\').add(b'^').add(b'`').add(b'{').add(b'|').add(b'}');

/// The path and query of `url`, fit for a request line.
pub fn request_target(url: &str) -> String {
    let (_, path, query) = split(url);
    utf8_percent_encode(&format!("{}{query}", if path.is_empty() { "/" } else { path }), UNSAFE).to_string()
}

/// Resolves `reference` against the absolute URL `base`, by RFC 3986, and drops a relative one's fragment.
pub fn join(base: &str, reference: &str) -> String {
    let reference = reference.trim();
    if reference.split(['/', '?', '#']).next().is_some_and(|first| first.contains(':')) {
        return reference.to_owned();
    }
    if reference.starts_with("//") {
        return format!("{}:{reference}", base.split(':').next().unwrap_or_default());
    }
    let ((origin, base_path, base_query), (path, query)) = (split(base), split_query(reference));
    let path = match path {
        "" => return format!("{origin}{base_path}{}", if query.is_empty() { base_query } else { query }),
        _ if path.starts_with('/') => path.to_owned(),
        _ => format!("{}/{path}", base_path.rsplit_once('/').map_or("", |(folder, _)| folder)),
    };
    format!("{origin}/{}{query}", without_dots(&path))
}

fn split(url: &str) -> (&str, &str, &str) {
    let (before, query) = split_query(url);
    let host = before.find("://").map_or(0, |colon| colon + 3);
    let (origin, path) = before.split_at(before[host..].find('/').map_or(before.len(), |slash| host + slash));
    (origin, path, query)
}

/// The query keeps its `?`.
fn split_query(url: &str) -> (&str, &str) {
    let url = url.split('#').next().unwrap_or_default();
    url.split_at(url.find('?').unwrap_or(url.len()))
}

fn without_dots(path: &str) -> String {
    let mut kept = Vec::new();
    for segment in path.split('/').skip(1) {
        match segment {
            "." => {}
            ".." => _ = kept.pop(),
            _ => kept.push(segment),
        }
    }
    kept.extend((path.ends_with("/.") || path.ends_with("/..")).then_some(""));
    kept.join("/")
}
