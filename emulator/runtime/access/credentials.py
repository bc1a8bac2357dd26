"""How clients reach an API server: plainly on loopback, and with TLS and a token anywhere else."""

import os
import socket
import ssl
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

from apiserver.model.values.addresses import host_and_port, is_loopback
from apiserver.model.wire.endpoint import Endpoint
from emulator.runtime.access.secret_files import token_in, write_secret
from emulator.runtime.options import LiveOptions
from emulator.runtime.system.state_files import CREDENTIALS, refuse

_AUTHORITY, _CERTIFICATE, _KEY, _TOKEN = "ca.crt", "server.crt", "server.key", "token"


class Access(NamedTuple):
    local: Endpoint  # from this machine
    remote: Endpoint | None = None  # from others
    credentials: Path | None = None  # their folder, if the server asks for any


def access_to(listener: socket.socket, options: LiveOptions, folder: Path) -> Access:
    """Credentials are kept in the state directory, so a kubeconfig that was copied outlasts a restart."""
    address, port = listener.getsockname()[:2]
    local = remote = address
    if ip_address(address).is_unspecified:
        local, remote = "::1" if ":" in address else "127.0.0.1", socket.gethostname()
    if is_loopback(address) and not (options.tls or options.advertise):
        return Access(Endpoint(f"http://{host_and_port(local, port)}"))
    remote, credentials = options.advertise or remote, folder / CREDENTIALS
    authority = _certify(list(dict.fromkeys([remote, local, "127.0.0.1", "localhost"])), credentials)
    token = token_in(credentials / _TOKEN)
    (credentials / _TOKEN).chmod(0o600)
    here, elsewhere = (Endpoint(f"https://{host_and_port(host, port)}", token, authority) for host in (local, remote))
    return Access(here, elsewhere if options.advertise or not is_loopback(address) else None, credentials)


def server_side(credentials: Path) -> tuple[ssl.SSLContext, str]:
    """What the server shows, and the token that it asks for."""
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(credentials / _CERTIFICATE, credentials / _KEY)
    return tls, token_in(credentials / _TOKEN)


def _certify(hosts: list[str], credentials: Path) -> str:
    from emulator.runtime.access.certificates import Issued, is_good_for, issue  # slow to import, and rarely needed

    paths = [credentials / name for name in (_AUTHORITY, _CERTIFICATE, _KEY)]
    issued = Issued(*(path.read_text(errors="replace") if path.exists() else "" for path in paths))
    if is_good_for(issued, hosts):
        for path in paths:
            path.chmod(0o600)
        return issued.authority
    for path in filter(os.path.lexists, paths):
        if path.is_symlink() or not (_is_own(issued.authority) or _is_own(issued.certificate)):
            refuse(path)
    for path, text in zip(paths, issued := issue(hosts), strict=True):
        write_secret(path, text)
    return issued.authority


def _is_own(certificate: str) -> bool:
    """Whether schedlab issued it. The key is written last, so a key beside no such certificate is the user's."""
    try:
        return b"schedlab authority" in ssl.PEM_cert_to_DER_cert(certificate)
    except ValueError:
        return False
