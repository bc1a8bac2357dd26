"""How clients reach an API server: by plain HTTP on loopback, and with TLS and a token on any other address."""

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
    """The endpoints at which clients reach one API server."""

    local: Endpoint  # for clients on this machine
    remote: Endpoint | None = None  # for clients on other machines
    credentials: Path | None = None  # the folder of the certificate and the token, if the server uses them


def access_to(listener: socket.socket, options: LiveOptions, folder: Path) -> Access:
    """Return the endpoints of the server on `listener`, and create its credentials if it needs any.

    Credentials are kept in the state directory, so a copied kubeconfig still works after a restart.
    """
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
    """Return the server's TLS context, and the token that it requires of clients."""
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(credentials / _CERTIFICATE, credentials / _KEY)
    return tls, token_in(credentials / _TOKEN)


def _certify(hosts: list[str], credentials: Path) -> str:
    """Make sure that `credentials` holds a certificate for these hosts, and return its authority's certificate."""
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
    """Return whether schedlab issued this certificate.

    schedlab writes its key last, so a key without such a certificate beside it is the user's.
    """
    try:
        return b"schedlab authority" in ssl.PEM_cert_to_DER_cert(certificate)
    except ValueError:
        return False
