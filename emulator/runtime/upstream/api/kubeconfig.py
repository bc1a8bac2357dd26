"""Reads any kubeconfig with the official client: tokens, client certificates, exec plugins, OIDC and proxies."""

import logging
import os
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import yaml
from kubernetes.client import Configuration
from kubernetes.config import ConfigException, load_kube_config

from apiserver.model.input.fields import InputError
from apiserver.model.values.addresses import is_loopback
from emulator.runtime.upstream.api.access import ClusterAccess


def access_in(path: Path | None, context: str | None = None) -> ClusterAccess:
    """Return the access to the kubeconfig's cluster. Raises InputError.

    Without a path, $KUBECONFIG is read. ~/.kube/config is read only if it is named.
    """
    files = str(path or os.environ.get("KUBECONFIG", ""))
    if not files:
        raise InputError("which cluster? Give --kubeconfig, or set KUBECONFIG")
    if path and not path.expanduser().is_file():
        raise InputError(f"--kubeconfig: there is no file {path}")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    found = _load(files, context, tls)
    url = urlsplit(found.host)
    if url.scheme not in ("http", "https") or not url.hostname:
        raise InputError(f"{files}: the cluster's `server` is not a URL: {found.host!r}")
    is_direct = is_loopback(url.hostname) or proxy_bypass(url.netloc)
    proxy = found.proxy or (None if is_direct else getproxies().get(url.scheme))
    if url.scheme == "http":  # as with kubectl, no credentials go out in the clear
        return ClusterAccess(found.host, None, lambda _: "", proxy=proxy)

    def authorization(renew: bool) -> str:
        return str((_load(files, context, tls) if renew else found).api_key.get("BearerToken", ""))

    return ClusterAccess(found.host, tls, authorization, found.tls_server_name, proxy)


def _load(files: str, context: str | None, tls: ssl.SSLContext) -> Any:
    """Return the client configuration, and load its certificates into `tls`.

    The library writes embedded keys to files, which are removed at once.
    """
    found = Configuration()
    found.host, found.proxy = "", None
    try:
        with tempfile.TemporaryDirectory(prefix="schedlab-") as folder, _logged_errors_raised():
            load_kube_config(files, context, found, persist_config=False, temp_file_path=folder)  # type: ignore[no-untyped-call]
            tls.load_verify_locations(found.ssl_ca_cert) if found.ssl_ca_cert else tls.load_default_certs()
            if found.cert_file:
                tls.load_cert_chain(found.cert_file, found.key_file)
    except (ConfigException, OSError) as error:
        raise InputError(f"{files}: {error}") from None
    # These errors' messages may quote a secret.
    except (yaml.YAMLError, ValueError, TypeError, AttributeError, KeyError):
        raise InputError(f"{files}: is not a valid kubeconfig") from None
    if not found.verify_ssl:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    return found


@contextmanager
def _logged_errors_raised() -> Iterator[None]:
    """Raise ConfigException if an exec plugin fails. The library only logs that, and goes on without credentials."""
    errors: list[str] = []

    def keep(record: logging.LogRecord) -> bool:
        if record.module == "kube_config":
            errors.append(record.getMessage().removeprefix("exec: "))
        return record.module != "kube_config"

    root, handler = logging.getLogger(), logging.NullHandler()
    root.addFilter(keep)
    root.addHandler(handler)  # without a handler, `logging.error` would install one for good
    try:
        yield
    finally:
        root.removeFilter(keep)
        root.removeHandler(handler)
    if errors:
        raise ConfigException(f"the user's exec plugin failed: {errors[0]}")
