//! A venue that does not keep to its protocol.

use std::io::{self, BufRead, BufReader};
use std::net::{TcpListener, TcpStream};

/// The keys of a `[[feed]]` for a venue on loopback that gives every request the same `answer`.
pub fn answering(answer: fn(&mut TcpStream) -> io::Result<()>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            BufReader::new(&socket).lines().map_while(Result::ok).find(String::is_empty);
            // The appliance may well hang up.
            let _ = answer(&mut socket);
        }
    });
    format!("ws_url = 'ws://{address}'\nrest_url = 'http://{address}'\n")
}
