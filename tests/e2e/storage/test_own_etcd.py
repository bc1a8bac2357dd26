"""Who can reach the etcd that schedlab starts, and how schedlab reaches and treats a user's."""

import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

from apiserver.model.input.fields import InputError
from apiserver.model.run_errors import RunError
from emulator.runtime.etcd.server import chosen_etcd, local_etcd
from emulator.runtime.live.api_servers import own_servers
from emulator.runtime.options import LiveOptions
from tests.support.builders import pod
from tests.support.commands import serving
from tests.support.etcd import etcdctl, users_etcd
from tests.support.needs import program


@pytest.mark.parametrize("name", ["s", "a long name, with odd signs%" + "x" * 120])
def test_its_own_etcd_has_no_port_and_sockets_that_only_its_user_can_reach(name):
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, name)
        (folder / "logs").mkdir(parents=True)
        with users_etcd(folder, data="etcd") as url:  # on ports, with such a peer URL stored, as in earlier releases
            etcdctl(url, "put", "key", "kept")
        (folder / "etcd").chmod(0o755)
        with local_etcd(program("etcd"), folder) as etcd:
            process = psutil.Process(etcd.child.process.pid)
            assert process.net_connections("inet") == []
            assert {each.laddr for each in process.net_connections("unix")} - {""} == {"client:0", "peer:0"}
            assert Path(process.cwd()).stat().st_mode & 0o777 == 0o700
            assert etcdctl(etcd.url, "get", "key").stdout == b"key\nkept\n"


@pytest.mark.parametrize(("given", "compact", "compacts"), [(False, False, True), (True, False, False), (True,) * 3])
def test_only_its_own_etcd_is_compacted_unless_it_is_told(tmp_path, etcd_url, given, compact, compacts):
    (tmp_path / "logs").mkdir()
    with own_servers(LiveOptions(etcd=etcd_url if given else None, etcd_compact=compact), tmp_path, print) as own:
        assert own.settings.compact == compacts


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pki")

    def make(name, *more):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
        command = ["openssl", "req", "-x509", *key, "-subj", f"/CN={name}", "-out", f"{name}.crt", *more]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    signed = "-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:false"
    make("ca"), make("stranger"), make("client", *signed)
    make("server", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    encrypt = ["openssl", "pkey", "-in", "client.key", "-aes128", "-passout", "pass:word", "-out", "locked.key"]
    subprocess.run(encrypt, cwd=folder, check=True)
    return folder


@pytest.fixture(scope="module")
def secure_url(pki):
    files = f"--cert-file={pki}/server.crt", f"--key-file={pki}/server.key", f"--trusted-ca-file={pki}/ca.crt"
    with users_etcd(pki, *files, "--client-cert-auth", scheme="https") as url:
        yield url


def test_an_etcd_that_asks_for_a_client_certificate_stores_objects(tmp_path, pki, secure_url):
    files = {"ca": pki / "ca.crt", "cert": pki / "client.crt", "key": pki / "client.key"}
    options = [f"--etcd-{name}file={path}" for name, path in files.items()]
    with serving(tmp_path / "state", "apiserver", "--etcd", secure_url, *options) as served:
        assert served.request("POST", "/api/v1/namespaces/default/pods", pod("a"))[0] == 201
    flags = f"--cacert={files['ca']}", f"--cert={files['cert']}", f"--key={files['key']}"
    assert b"containers" in etcdctl(secure_url, *flags, "get", "/schedlab/objects/pods/default/a").stdout


@pytest.mark.parametrize(
    ("files", "error", "message"),
    [
        ("absent.crt client.crt client.key", InputError, "--etcd-cafile: cannot read .*absent.crt: No such file"),
        ("ca.key client.crt client.key", InputError, "--etcd-cafile: .*ca.key holds no PEM certificate"),
        ("ca.crt client.key client.crt", InputError, "--etcd-certfile: .*client.key holds no PEM certificate"),
        ("ca.crt client.crt server.key", InputError, "--etcd-keyfile: .*server.key does not hold the PEM key of"),
        ("ca.crt client.crt locked.key", InputError, "--etcd-keyfile: .*locked.key is encrypted"),
        ("ca.crt client.crt", InputError, "--etcd-certfile and --etcd-keyfile go together"),
        ("stranger.crt client.crt client.key", RunError, "handshake .* its certificate is not trusted"),
        ("", RunError, "handshake .* its certificate is not trusted"),
        ("ca.crt", RunError, "handshake .* give --etcd-certfile and --etcd-keyfile"),
        ("ca.crt stranger.crt stranger.key", RunError, "handshake .* trusts the authority that signed .*stranger.crt"),
    ],
)
def test_wrong_files_and_failed_handshakes_are_explained(tmp_path, pki, secure_url, files, error, message):
    named = dict(zip(("etcd_cafile", "etcd_certfile", "etcd_keyfile"), map(pki.joinpath, files.split()), strict=False))
    with pytest.raises(error, match=message), chosen_etcd(LiveOptions(etcd=secure_url, **named), tmp_path, print):
        pass


def test_tls_files_and_a_plain_etcd_do_not_go_together(tmp_path, pki, etcd_url):
    for url, error, message in (
        (etcd_url, InputError, "does not start with https://"),
        (etcd_url.replace("http", "https"), RunError, "handshake"),
        (None, InputError, "--etcd-cafile is for an etcd of your own"),
    ):
        with (
            pytest.raises(error, match=message),
            chosen_etcd(LiveOptions(etcd=url, etcd_cafile=pki / "ca.crt"), tmp_path, print),
        ):
            pass
