//! The parts of a URL that say where it leads.

use tungstenite::http::Uri;

/// The host of a URL, without the brackets of an IPv6 address.
pub fn host_of(uri: &Uri) -> &str {
    uri.host().unwrap_or("").trim_matches(['[', ']'])
}

/// As in `https://example.com:443`. `None` unless it is a URL of HTTP.
pub fn origin_of(url: &str) -> Option<String> {
    let uri: Uri = url.parse().ok()?;
    let (scheme, usual_port) = [("https", 443), ("http", 80)].into_iter().find(|it| uri.scheme_str() == Some(it.0))?;
    let host = Some(host_of(&uri).to_ascii_lowercase()).filter(|host| !host.is_empty())?;
    Some(format!("{scheme}://{host}:{}", uri.port_u16().unwrap_or(usual_port)))
}
