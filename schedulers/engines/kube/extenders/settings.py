"""Reads the `extenders` of a KubeSchedulerConfiguration."""

import re
from base64 import b64decode
from dataclasses import dataclass

from apiserver.client.outbound import allowed_hosts, why_not_allowed
from apiserver.model.input.fields import Field
from apiserver.model.input.text_files import read_text
from apiserver.model.values.quantity import is_extended
from schedulers.engine import ConfigSource

DEFAULT_TIMEOUT_SECONDS = 5.0

_VERBS = ("filter", "prioritize", "preempt", "bind")
_KEYS = ("urlPrefix", "weight", "enableHTTPS", "tlsConfig", "httpTimeout", "nodeCacheCapable", "managedResources")
_TLS_WITHOUT_EFFECT = ("insecure", "serverName", "certFile", "keyFile", "certData", "keyData")
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----")


@dataclass(frozen=True)
class ExtenderSettings:
    """One entry of `extenders`, checked."""

    url: str
    verbs: dict[str, str]  # the last part of the URL, for each verb that the extender supports
    weight: int
    timeout: float
    authorities: str  # the trusted CA certificates, as PEM
    node_cache_capable: bool  # if True, the extender is sent only the nodes' names
    managed_resources: tuple[str, ...]
    ignored_resources: tuple[str, ...]  # the managed resources that NodeResourcesFit ignores
    ignorable: bool


def read_extenders(section: Field, source: ConfigSource) -> tuple[ExtenderSettings, ...]:
    entries = section.entries()
    extenders = [_read(entry.only(*_KEYS, "ignorable", *(f"{v}Verb" for v in _VERBS)), source) for entry in entries]
    if binders := [entry for entry, each in zip(entries, extenders, strict=True) if "bind" in each.verbs][1:]:
        binders[0]["bindVerb"].fail("only one extender may bind")
    return tuple(sorted(extenders, key=lambda extender: extender.ignorable))


def _read(entry: Field, source: ConfigSource) -> ExtenderSettings:
    url = entry["urlPrefix"].text().rstrip("/")
    if cause := entry["urlPrefix"].read(lambda _: why_not_allowed(url, allowed_hosts()) or ""):
        entry["urlPrefix"].fail(cause)
    entry["enableHTTPS"].flag()  # the value is only checked: the URL's scheme decides, as upstream
    verbs = {verb: path for verb in _VERBS if (path := entry[f"{verb}Verb"].text(""))}
    managed = {}
    for resource in entry["managedResources"].entries():
        if not is_extended(name := resource.only("name", "ignoredByScheduler")["name"].text()):
            resource["name"].fail(f"{name!r} is not an extended resource, such as example.com/fpga")
        managed[name] = resource["ignoredByScheduler"].flag()
    return ExtenderSettings(
        url=url,
        verbs=verbs,
        weight=entry["weight"].integer(least=1, most=2**31) if "prioritize" in verbs else 0,
        timeout=entry["httpTimeout"].duration(0.0) or DEFAULT_TIMEOUT_SECONDS,
        authorities=_authorities(entry["tlsConfig"].only("caFile", "caData", *_TLS_WITHOUT_EFFECT), source),
        node_cache_capable=entry["nodeCacheCapable"].flag(),
        managed_resources=tuple(managed),
        ignored_resources=tuple(name for name, ignored in managed.items() if ignored),
        ignorable=entry["ignorable"].flag(),
    )


def _authorities(tls: Field, source: ConfigSource) -> str:
    for key in _TLS_WITHOUT_EFFECT:
        if tls[key].plain():
            source.warn(tls[key], "has no effect: the server is always verified, and no client certificate is sent")
    if tls["caData"].text(""):
        return _certificates(tls["caData"].read(_decoded), tls["caData"])
    if name := tls["caFile"].text(""):
        return _certificates(read_text(source.folder / name, tls["caFile"]), tls["caFile"])
    return ""


def _decoded(value: object) -> str:
    try:
        return b64decode("".join(str(value).split()), validate=True).decode(errors="replace")
    except ValueError:
        raise ValueError("must be base64 of PEM text, as `base64 ca.crt` prints it") from None


def _certificates(pem: str, field: Field) -> str:
    """Return the certificates without the text between them, which Go skips but `ssl` refuses unless it is ASCII."""
    import ssl  # few runs need ssl, and it is slow to import

    found = "\n".join(_CERTIFICATE.findall(pem)) or field.fail("holds no PEM certificate (BEGIN CERTIFICATE)")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=found)
    except (ssl.SSLError, TypeError):
        field.fail("holds a damaged certificate")
    return found
