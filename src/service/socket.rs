//! The control socket, beside the tables. A client sends one line, and gets a line with an exit status and then a message.

use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;

const FILE: &str = "control.sock";
const MAX_REQUEST_BYTES: u64 = 256;

/// A client that says nothing, or does not listen, holds up the next for this long.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct ControlSocket {
    listener: UnixListener,
    path: PathBuf,
}

pub struct Call {
    pub request: String,
    stream: UnixStream,
}

/// A socket's address holds 107 bytes, and a folder's path can be longer.
fn short_path(dir: &File) -> String {
    format!("/proc/self/fd/{}/{FILE}", dir.as_raw_fd())
}

impl ControlSocket {
    /// The caller is the writer of the tables, so a socket that is there is that of a run that was killed.
    pub fn bind(tables_dir: &Path) -> anyhow::Result<Self> {
        let path = tables_dir.join(FILE);
        let bind = || {
            if path.symlink_metadata().is_ok_and(|old| old.file_type().is_socket()) {
                fs::remove_file(&path)?;
            }
            let listener = UnixListener::bind(short_path(&File::open(tables_dir)?))?;
            fs::set_permissions(&path, Permissions::from_mode(0o600))?;
            listener.set_nonblocking(true).map(|()| listener)
        };
        Ok(Self { listener: bind().with_context(|| format!("cannot listen on {}", path.display()))?, path })
    }

    /// The next call, if one is waiting.
    pub fn accept(&self) -> Option<Call> {
        let (stream, mut request) = (self.listener.accept().ok()?.0, String::new());
        // The file's mode was set only after it appeared.
        let caller = rustix::net::sockopt::socket_peercred(&stream).ok()?.uid;
        (caller.is_root() || caller == rustix::process::geteuid()).then_some(())?;
        stream.set_read_timeout(Some(PATIENCE)).and_then(|()| stream.set_write_timeout(Some(PATIENCE))).ok()?;
        BufReader::new((&stream).take(MAX_REQUEST_BYTES)).read_line(&mut request).ok()?;
        Some(Call { request: request.trim_end().to_owned(), stream })
    }
}

impl Drop for ControlSocket {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

impl Call {
    /// The client goes on waiting until the call is dropped.
    pub fn answer(&mut self, status: u8, message: &str) {
        // The client may have given up.
        let _ = write!(self.stream, "{status}\n{message}");
    }
}

/// Gives the exit status and the message.
pub fn call(tables_dir: &Path, request: &str) -> anyhow::Result<(u8, String)> {
    let connected = File::open(tables_dir).and_then(|dir| UnixStream::connect(short_path(&dir)));
    let mut stream = connected.map_err(|cause| match cause.kind() {
        io::ErrorKind::PermissionDenied => {
            anyhow::anyhow!("only the user who runs the appliance, or root, may control it")
        }
        _ => anyhow::anyhow!("no appliance is running on {}: {cause}", tables_dir.display()),
    })?;
    writeln!(stream, "{request}")?;
    let answer = io::read_to_string(stream).unwrap_or_default();
    let parsed = answer.split_once('\n').and_then(|(status, message)| Some((status.parse().ok()?, message.to_owned())));
    parsed.context("the appliance gave no answer")
}
