//! `[metrics]`

use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};

use super::section::Section;
use super::value::string;

const DEFAULT_ADDRESS: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 9464));

/// Where to serve the metrics, if anywhere.
pub fn read(root: &Section) -> Option<SocketAddr> {
    let section = root.section("metrics")?;
    let address = section.get("listen", |value| {
        string(value)?.parse().map_err(|_| format!("expected an IP address and a port, such as \"{DEFAULT_ADDRESS}\""))
    });
    let address = address.unwrap_or(DEFAULT_ADDRESS);
    if !address.ip().is_loopback() {
        let message = "the metrics need no password, so anyone who can reach this address can see your instruments";
        section.problems.warning(section.span_of("listen"), message);
    }
    section.finish();
    Some(address)
}
