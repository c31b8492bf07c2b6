import gc
import io
import logging
import ssl
import threading
import zipfile
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from ipaddress import ip_address

import fsspec
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from helpers.http_server import Response
from nightscore.errors import InputError, NightscoreError, TransientError
from nightscore.sources.files import remote
from nightscore.sources.files.discovery import find_inputs

CSV = b"review\nGood\n"


@pytest.fixture
def tls_server(serve_http, tmp_path):
    """A server whose self-signed certificate is in certificate.pem."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=test")
    addresses = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(1))
        .add_extension(addresses, critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, path = serialization.Encoding.PEM, tmp_path / "certificate.pem"
    key_pem = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path.write_bytes(certificate.public_bytes(pem) + key_pem)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return serve_http(lambda request: CSV, context)


def serve_in_order(serve_http, *responses):
    remaining = iter(responses)
    return serve_http(lambda request: next(remaining))


def test_url_expands_directories_and_globs(read_path):
    files = {f"/drop/{name}": CSV for name in ("b.csv", "a.txt", ".hidden.csv")}
    fsspec.filesystem("memory").pipe(files)
    names = [input.name for input in find_inputs(["memory://drop"])]
    assert names == ["memory:///drop/a.txt", "memory:///drop/b.csv"]
    assert read_path("memory://drop/*.csv")["text"] == ["Good"]
    with pytest.raises(InputError, match="no such file"):
        find_inputs(["memory://drop/missing.csv"])


def test_signed_url_is_sent_unchanged_and_redacted(serve_http, read_path, caplog):
    caplog.set_level(logging.INFO)
    target = "/a%2Fb/%7Ec%3D.csv?credential=a%2Fb%3A%2b&signature=secret%3D+x"
    server = serve_in_order(serve_http, Response(302, headers={"Location": target}), CSV)
    assert find_inputs([server.url + target])[0].name == f"{server.url}/a%2Fb/%7Ec%3D.csv"
    assert read_path(server.url + target)["text"] == ["Good"]
    assert [request.target for request in server.requests] == [target, target]
    assert server.url in caplog.text
    assert "secret" not in caplog.text


@pytest.mark.parametrize(
    ("status", "error_type", "request_count"),
    [(403, InputError, 1), (404, InputError, 1), (503, NightscoreError, 5)],
)
def test_download_error_omits_secret(serve_http, read_path, status, error_type, request_count):
    server = serve_http(lambda request: Response(status, b"secret"))
    with pytest.raises(error_type, match=f"a.csv: .*HTTP {status}") as error:
        read_path(f"{server.url}/a.csv?signature=secret")
    assert "secret" not in str(error.value)
    assert not isinstance(error.value, TransientError)
    assert len(server.requests) == request_count


def test_backoff_follows_retry_after(serve_http, read_path, backoff_delays):
    date = format_datetime(datetime.now(UTC) + timedelta(seconds=300), usegmt=True)
    server = serve_in_order(
        serve_http,
        Response(500),
        Response(429),
        Response(429, headers={"Retry-After": "7"}),
        Response(503, headers={"Retry-After": date}),
        CSV,
        Response(429, headers={"Retry-After": "86400"}),
    )
    assert read_path(f"{server.url}/a.csv")["text"] == ["Good"]
    assert backoff_delays == [1, 4, 7, pytest.approx(200, abs=100)]
    with pytest.raises(NightscoreError, match="86,400 s"):
        read_path(f"{server.url}/a.csv")


def test_truncated_download_starts_again(serve_http, read_path):
    truncated = Response(body=b"review\nA longer row, cut", headers={"Content-Length": "100"})
    assert read_path(f"{serve_in_order(serve_http, truncated, CSV).url}/a.csv")["text"] == ["Good"]


def test_stalled_download_times_out(serve_http, read_path, monkeypatch):
    is_finished = threading.Event()

    def stall():
        yield CSV
        is_finished.wait()

    monkeypatch.setattr(remote, "INACTIVITY_TIMEOUT_SECONDS", 0.02)
    try:
        with pytest.raises(NightscoreError, match="ReadTimeout"):
            read_path(f"{serve_http(lambda request: Response(body=stall())).url}/a.csv")
    finally:
        is_finished.set()


def test_untrusted_certificate_is_named(tls_server, read_path, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"certificate is not trusted.*SSL_CERT_FILE"):
        read_path(f"{tls_server.url}/a.csv")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "certificate.pem"))
    assert read_path(f"{tls_server.url}/a.csv")["text"] == ["Good"]


def test_proxy_variables_are_followed(serve_http, tls_server, read_path, monkeypatch):
    origin = serve_http(lambda request: b"review\nDirect\n")
    proxy = serve_http(lambda request: CSV if request.method == "GET" else Response(407))
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    monkeypatch.setenv("HTTPS_PROXY", proxy.url)
    assert read_path(f"{origin.url}/a.csv")["text"] == ["Good"]
    with pytest.raises(NightscoreError, match="HTTPS_PROXY"):
        read_path(f"{tls_server.url}/a.csv")
    assert proxy.requests[-1].target == tls_server.url.removeprefix("https://")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert read_path(f"{origin.url}/a.csv")["text"] == ["Direct"]


def test_credentials_in_url_and_fsspec_configuration_are_sent(serve_http, read_path, monkeypatch):
    server = serve_http(lambda request: CSV)
    monkeypatch.setitem(fsspec.config.conf, "http", {"headers": {"X-Key": "secret"}})
    read_path(server.url.replace("//", "//ann:pw@") + "/a.csv")
    headers = server.requests[0].headers
    assert (headers["X-Key"], headers["Authorization"]) == ("secret", "Basic YW5uOnB3")


def test_chained_url_is_downloaded_once(serve_http, read_path):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("a.csv", CSV)
        archive.writestr("b.txt", "Other")
    server = serve_http(lambda request: content.getvalue() if "zip" in request.path else CSV)
    [file] = find_inputs([f"zip://*.csv::{server.url}/a.zip?signature=a%2Fb"])
    gc.collect()
    with file.open() as stream:
        assert stream.read() == CSV
    assert [request.target for request in server.requests] == ["/a.zip?signature=a%2Fb"]
    assert read_path(f"simplecache::{server.url}/a.csv")["text"] == ["Good"]
