//! The keys of every section that names a server.

use std::net::IpAddr;

use rustls::pki_types::CertificateDer;
use tungstenite::http::Uri;

use super::Surroundings;
use super::section::Section;
use super::value::string;

pub fn url<'a>(section: &Section<'a>, key: &str, [secure, plain]: [&str; 2]) -> Option<&'a str> {
    section.get(key, |value| {
        let text = string(value)?.trim_end_matches('/');
        let uri = text.parse::<Uri>().ok().filter(|uri| [Some(secure), Some(plain)].contains(&uri.scheme_str()));
        let uri = uri.filter(|_| !text.contains(['?', '#', '@']));
        let uri = uri.ok_or(format!("expected {secure}://host[:port][/path], with no query or credentials"))?;
        if is_exposed(&uri) {
            section.problems.warning(section.span_of(key), format!("anyone on the way can alter {plain}:// traffic"));
        }
        Ok(text)
    })
}

pub fn source_address(section: &Section) -> Option<IpAddr> {
    section.get("source_address", |value| string(value)?.parse().map_err(|_| "expected an IP address".into()))
}

pub fn extra_roots(section: &Section, around: &Surroundings) -> Vec<CertificateDer<'static>> {
    let roots = section.get("ca_file", |value| match around.is_recorded() {
        true => Ok(Vec::new()),
        false => crate::net::read_certificates(&around.path(string(value)?)),
    });
    roots.unwrap_or_default()
}

/// Whether its traffic leaves the machine unencrypted.
pub fn is_exposed(uri: &Uri) -> bool {
    let host = crate::net::host_of(uri);
    let is_loopback = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
    matches!(uri.scheme_str(), Some("http" | "ws")) && !is_loopback
}
