"""Checks the TLS files for a user's etcd, and tries a handshake, because gRPC gives one error for every TLS fault."""

import ssl
from contextlib import closing
from http.client import HTTPException, HTTPSConnection
from pathlib import Path
from typing import NoReturn

from apiserver.model.input.fields import InputError
from apiserver.model.run_errors import RunError
from apiserver.storage.endpoints import NO_TLS_FILES, Member, TlsFiles
from emulator.runtime.options import LiveOptions

_HANDSHAKE_SECONDS = 5


def checked_tls_files(options: LiveOptions, members: list[Member]) -> TlsFiles:
    """Return the TLS files that the options name, once they have been checked.

    Raises InputError for a wrong file, and RunError if no member that answers completes the handshake.
    """
    given = options.etcd_cafile, options.etcd_certfile, options.etcd_keyfile
    files = TlsFiles(*(str(Path(path).absolute()) if path else "" for path in given))
    if files != NO_TLS_FILES and (plain := [member.url for member in members if member.scheme != "https"]):
        raise InputError(f"--etcd: {plain[0]} does not start with https://, so the TLS files would not be used")
    if not (secure := [member for member in members if member.scheme == "https"]):
        return files
    files = files._replace(cafile=files.cafile or ssl.get_default_verify_paths().cafile or "")
    context, faults = _context(files), []
    for member in secure:
        try:
            _shake_hands(member, context)
            return files
        except (ssl.SSLError, ConnectionResetError, BrokenPipeError) as error:
            faults.append(f"the TLS handshake with etcd at {member.url} failed: {_cause(error, files)}")
        except (OSError, HTTPException):
            continue  # the store reports a member that is down
    if faults:
        raise RunError(faults[0])
    return files


def _context(files: TlsFiles) -> ssl.SSLContext:
    for name, path in files._asdict().items():
        try:
            if path:
                Path(path).read_bytes()
        except OSError as error:
            raise InputError(f"--etcd-{name}: cannot read {path}: {error.strerror}") from None

    def refuse_password() -> NoReturn:
        raise InputError(f"--etcd-keyfile: {files.keyfile} is encrypted. Give a key without a password")

    context = _trusting("--etcd-cafile", files.cafile)
    if files.certfile:
        _trusting("--etcd-certfile", files.certfile)
        try:
            context.load_cert_chain(files.certfile, files.keyfile, refuse_password)
        except ssl.SSLError:
            raise InputError(f"--etcd-keyfile: {files.keyfile} does not hold the PEM key of {files.certfile}") from None
    return context


def _trusting(option: str, certificates: str) -> ssl.SSLContext:
    """Return a client context that trusts the certificates in this file. An error names `option`."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if certificates:
            context.load_verify_locations(certificates)
    except ssl.SSLError:
        raise InputError(f"{option}: {certificates} holds no PEM certificate") from None
    return context


def _shake_hands(member: Member, context: ssl.SSLContext) -> None:
    """Connect and send a request.

    Under TLS 1.3, a client learns that its certificate was refused only when it reads.
    """
    with closing(HTTPSConnection(member.address, timeout=_HANDSHAKE_SECONDS, context=context)) as connection:
        connection.request("GET", "/version")
        connection.getresponse().close()


def _cause(error: OSError, files: TlsFiles) -> str:
    """Return why the handshake failed, and what the user can do about it."""
    if isinstance(error, ssl.SSLCertVerificationError):
        why = error.verify_message.rstrip(".")
        return f"its certificate is not trusted ({why}). Check --etcd-cafile, and the host name in --etcd"
    reason = (getattr(error, "reason", None) or "the connection was closed").lower().replace("_", " ")
    if "wrong version" in reason or "record layer" in reason:
        return "it does not speak TLS. Use http://"
    if files.certfile:
        return f"{reason}. Check that it serves TLS, and trusts the authority that signed {files.certfile}"
    return f"{reason}. If it asks for a client certificate, give --etcd-certfile and --etcd-keyfile"
