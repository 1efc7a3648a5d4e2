"""TLS and SASL, which the mock cluster lacks, against a server that goes as far as to refuse the password."""

import contextlib
import socketserver
import ssl
import struct
import threading

import pytest
import trustme
import zstandard

from conftest import eventually

PASSWORD = "c0rrect-horse"
SASL_HANDSHAKE, API_VERSIONS, SASL_AUTHENTICATE = 17, 18, 36


def string(text):
    return struct.pack(">h", len(text)) + text


class Doorman(socketserver.BaseRequestHandler):
    def handle(self):
        with contextlib.suppress(OSError), self.server.tls.wrap_socket(self.request, server_side=True) as connection:
            stream = connection.makefile("rb")
            while size := stream.read(4):
                request = stream.read(int.from_bytes(size))
                kind, _, number, name_bytes = struct.unpack_from(">hhih", request)
                answer = struct.pack(">i", number) + self.answer(kind, request[10 + name_bytes :])
                connection.sendall(struct.pack(">i", len(answer)) + answer)

    def answer(self, kind, body):
        if kind == API_VERSIONS:
            versions = [(SASL_HANDSHAKE, 0, 1), (API_VERSIONS, 0, 3), (SASL_AUTHENTICATE, 0, 0)]
            return b"\0\0\4" + b"".join(struct.pack(">hhhx", *it) for it in versions) + bytes(5)
        if kind == SASL_HANDSHAKE:
            self.mechanism = body[2:]
            return struct.pack(">hi", 0, 1) + string(self.mechanism)
        self.server.logins.append((self.mechanism.decode(), body[4:]))
        return struct.pack(">h", 58) + string(f"{PASSWORD} is wrong".encode()) + bytes(4)


@pytest.fixture
def doorman(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Doorman) as server:
        server.daemon_threads, server.logins, server.tls = True, [], ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1").configure_cert(server.tls)
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def config(doorman, mechanism="PLAIN", ca="ca.pem"):
    return f"""
[[poll]]
name = "desk"
venue = "otc"
symbols = ["XAU"]
topic = "fills"
time = "t"
into = "trades"
columns = {{ price = "p", size = "q" }}

[record]
dir = "recordings"

[kafka]
brokers = ["127.0.0.1:{doorman.server_address[1]}"]
group = "box"

[kafka.settings]
security.protocol = "sasl_ssl"
ssl.ca.location = "{ca}"
sasl.mechanism = "{mechanism}"
sasl.username = "ann"
sasl.password = "{{secret:kafka_password}}"
debug = "all"
"""


@pytest.mark.parametrize(
    ("mechanism", "start_of_login"), [("PLAIN", f"\0ann\0{PASSWORD}".encode()), ("SCRAM-SHA-512", b"n,,n=ann,r=")]
)
def test_the_login_gets_to_the_broker_and_the_password_nowhere_else(tmp_path, doorman, run, mechanism, start_of_login):
    (tmp_path / "credentials").mkdir()
    (tmp_path / "credentials/kafka_password").write_text(PASSWORD + "\n")
    source = {"PLAIN": {"kafka_password": PASSWORD}}.get(mechanism, {"CREDENTIALS_DIRECTORY": "credentials"})
    appliance = run(config(doorman, mechanism), **source)
    eventually(lambda: "*** is wrong" in (tmp_path / "run.log").read_text())
    appliance.terminate()
    assert appliance.wait() == 0
    assert doorman.logins[0][0] == mechanism and doorman.logins[0][1].startswith(start_of_login)

    recorded = b"".join(zstandard.open(path).read() for path in (tmp_path / "recordings").glob("*.zst"))
    assert b"{secret:kafka_password}" in recorded
    files = [tmp_path / "run.log", *(path for path in (tmp_path / "tables").iterdir() if path.is_file())]
    assert all(PASSWORD.encode() not in content for content in [recorded, *(path.read_bytes() for path in files)])


def test_a_broker_with_another_certificate_gets_no_password(tmp_path, doorman, run):
    run(config(doorman, ca="other.pem"), kafka_password=PASSWORD)
    eventually(lambda: "certificate verify failed" in (tmp_path / "run.log").read_text())
    assert doorman.logins == []


@pytest.mark.parametrize(
    ("ca", "environment", "message"),
    [("ca.pem", {}, "the secret kafka_password is neither"), ("no.pem", {"kafka_password": "x1"}, "ssl.ca.location")],
)
def test_it_does_not_start_without_its_secret_or_its_certificates(tmp_path, doorman, run, ca, environment, message):
    assert run(config(doorman, ca=ca), **environment).wait() == 1
    assert message in (tmp_path / "run.log").read_text()
