"""What the host lets a node trust, held against what MicroPython's mbedTLS really does with it."""

import json
import socket
import ssl
import stat
import subprocess
import threading
from contextlib import closing, contextmanager, suppress

import pytest

from evinet.boards.authority import read_authority
from evinet.boards.firmware import SOURCE
from evinet.errors import EvinetError
from evinet.site.certificates import broker_names, own_authority, own_certificate
from evinet.site.folder import Site

P256 = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1")


def make_authority(folder, *options, name="ca"):
    """A self-signed certificate, good for broker.test. Returns it and its key."""
    command = ["openssl", "req", "-x509", "-nodes", "-days", "30", "-subj", f"/CN={name}", *options]
    command += ["-addext", "subjectAltName=DNS:broker.test", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
    subprocess.run(command, check=True, capture_output=True, cwd=folder)
    return folder / f"{name}.pem", folder / f"{name}.key"


@contextmanager
def tls_server(certificate, key, oldest=ssl.TLSVersion.TLSv1_2):
    """Yield a port on loopback that shakes hands and says "ok"."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = oldest
    context.load_cert_chain(certificate, key)

    def serve():
        with suppress(OSError):
            while True:
                connection = listener.accept()[0]
                with suppress(OSError), context.wrap_socket(connection, server_side=True) as secured:
                    secured.sendall(b"ok")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            thread.join()


@pytest.fixture
def node_connects(micropython):
    def connects(authority, port, name="broker.test"):
        code = f"""
import json
import socket
from evinode import net
sock = socket.socket()
sock.connect(socket.getaddrinfo("127.0.0.1", {port})[0][-1])
context = net.tls_context(open({str(authority)!r}, "rb").read())
print(context.wrap_socket(sock, server_hostname={name!r}).read(2))
"""
        environment = {"MICROPYPATH": f".frozen:{SOURCE.parent}"}
        return (
            b"ok"
            in subprocess.run([micropython, "-c", code], env=environment, capture_output=True).stdout[:5]
        )

    return connects


@pytest.fixture
def site(tmp_path):
    with closing(Site.open(tmp_path / "evinet-site")) as site:
        yield site


@pytest.mark.parametrize(
    ("options", "refusal"),
    [
        (P256, None),
        (("-newkey", "rsa:2048"), None),
        (("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:secp384r1", "-sha384"), None),
        ((*P256, "-addext", "nameConstraints=permitted;DNS:.test"), None),
        ((*P256, "-addext", "certificatePolicies=critical,2.5.29.32.0"), None),
        (("-newkey", "ed25519"), "has a key of the kind Ed25519"),
        (("-newkey", "rsa-pss"), "has an RSA-PSS key"),
        (("-newkey", "rsa:2048", "-sigopt", "rsa_padding_mode:pss"), "is signed with RSA-PSS"),
        (
            (*P256, "-addext", "nameConstraints=critical,permitted;DNS:.test"),
            "critical extension NameConstraints",
        ),
        (
            (*P256, "-addext", "certificatePolicies=critical,1.2.3.4"),
            "critical extension CertificatePolicies",
        ),
    ],
    ids=lambda value: value[-1] if isinstance(value, tuple) else "",
)
def test_an_authority_is_refused_exactly_when_a_node_could_not_use_it(
    tmp_path, node_connects, options, refusal
):
    authority, key = make_authority(tmp_path, *options)
    with tls_server(authority, key) as port:
        assert node_connects(authority, port) == (refusal is None)
    if refusal:
        with pytest.raises(EvinetError, match=refusal):
            read_authority(authority)
    else:
        assert read_authority(authority) == authority.read_bytes()


def test_one_unusable_certificate_spoils_a_bundle(tmp_path):
    good, bad = (
        make_authority(tmp_path, *P256)[0],
        make_authority(tmp_path, "-newkey", "ed25519", name="b")[0],
    )
    (tmp_path / "both.pem").write_bytes(good.read_bytes() + bad.read_bytes())
    with pytest.raises(EvinetError, match=r"certificate 2 in .*Ed25519.* keep only the broker's authority"):
        read_authority(tmp_path / "both.pem")


def test_a_sites_own_certificate_suits_a_node_and_a_strict_client(site, node_connects):
    assert own_authority(site.path) is None
    own = own_certificate(site, ["Broker.test", "192.0.2.10"])
    assert own_authority(site.path) == own.authority
    assert stat.S_IMODE(own.key.stat().st_mode) == 0o600
    strict = ssl.create_default_context(cadata=read_authority(own.authority).decode())
    strict.verify_flags |= ssl.VERIFY_X509_STRICT
    with tls_server(own.certificate, own.key) as port:
        names = "broker.test", "192.0.2.10", "other.test"
        assert [node_connects(own.authority, port, name) for name in names] == [True, True, False]
        with strict.wrap_socket(
            socket.create_connection(("127.0.0.1", port)), server_hostname="127.0.0.1"
        ) as client:
            assert client.recv(2) == b"ok"


def test_nodes_still_trust_a_site_that_has_only_its_secret_left_and_no_other_site(
    site, tmp_path, node_connects
):
    on_node = tmp_path / "on-node.pem"
    on_node.write_bytes(own_certificate(site, ["broker.test"]).authority.read_bytes())
    own = own_certificate(site)
    assert "broker.test" in broker_names(site.path)
    assert own.authority.read_bytes() == on_node.read_bytes()
    for path in own:
        path.unlink()
    with tls_server(*own_certificate(site, ["broker.test"])[1:]) as port:
        assert node_connects(on_node, port)
    with closing(Site.open(tmp_path / "other")) as other:
        strangers = own_certificate(other, ["broker.test"])
    with tls_server(strangers.certificate, strangers.key) as port:
        assert not node_connects(on_node, port)


OUT = ("flash", "--node", "n1", "--asset", "t1", "--chip", "esp32", "--out", "files")


def test_flash_refuses_a_broker_that_a_node_could_not_shake_hands_with(evinet, tmp_path):
    authority, key = make_authority(tmp_path, *P256)
    other = make_authority(tmp_path, *P256, name="other")[0]

    def refusal(port, ca=authority):
        done = evinet(*OUT, "--broker", f"broker.test:{port}", "--ca", ca)
        assert (done.code, (tmp_path / "files").exists()) == (1, False)
        return done.err

    with tls_server(authority, key, oldest=ssl.TLSVersion.TLSv1_3) as port:
        assert "speaks only TLS 1.3" in refusal(port)
    with closing(Site.open(tmp_path / "elsewhere")) as elsewhere:
        misnamed = own_certificate(elsewhere, ["other.test"])
    with tls_server(misnamed.certificate, misnamed.key) as port:
        assert "certificate is for other.test, localhost" in refusal(port, misnamed.authority)
    with tls_server(authority, key) as port:
        assert "signed by the authority in" in refusal(port, other)
        assert evinet(*OUT, "--broker", f"broker.test:{port}", "--ca", authority).code == 0


def test_flash_uses_the_sites_own_authority_unless_the_address_says_plain(
    evinet, site, tmp_path, node_connects
):
    def broker(*options):
        done = evinet(*OUT, "--broker", *options)
        assert done.code == 0, done.err
        given = json.loads((tmp_path / "files" / "settings.json").read_text())["broker"]
        return given["port"], given["tls"], "restart `evinet serve`" in done.err

    assert broker("nowhere.test") == (1883, False, False)
    own = own_certificate(site)
    assert broker("nowhere.test:1883") == broker("mqtt://nowhere.test") == (1883, False, False)
    assert broker("nowhere.test", "--broker-username", "me", "--broker-password", "x") == (1883, False, False)
    assert [broker("nowhere.test") for _ in range(2)] == [(8883, True, True), (8883, True, False)]
    with tls_server(own.certificate, own.key) as port:
        assert node_connects(tmp_path / "files" / "ca.pem", port, "nowhere.test")
