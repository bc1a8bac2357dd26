"""Reads the `extenders` of a KubeSchedulerConfiguration."""

import re
from base64 import b64decode
from dataclasses import dataclass

from apiserver.client.outbound import allowed_hosts, why_not_allowed
from apiserver.model.input.fields import Field
from apiserver.model.input.text_files import read_text
from apiserver.model.values.duration import MAX_SECONDS
from apiserver.model.values.names import key_fault
from apiserver.model.values.quantity import is_extended
from schedulers.engine import ConfigSource

DEFAULT_TIMEOUT_SECONDS = 5.0

_VERBS = ("filter", "prioritize", "preempt", "bind")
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
    """Read the decoded `extenders`."""
    entries = section.entries()
    _check_managed([resource["name"] for entry in entries for resource in entry["managedResources"].entries()])
    extenders = [_read(entry, source) for entry in entries]
    if binders := [entry for entry, each in zip(entries, extenders, strict=True) if "bind" in each.verbs][1:]:
        binders[0]["bindVerb"].fail("only one extender may bind")
    return tuple(sorted(extenders, key=lambda extender: extender.ignorable))


def _check_managed(resources: list[Field]) -> None:
    seen = set()
    for resource in resources:
        if key_fault(f"requests.{(name := resource.text())}") or name.startswith("requests.") or not is_extended(name):
            resource.fail(f"{name!r} is not an extended resource, such as example.com/fpga")
        if name in seen:
            resource.fail(f"{name} is given twice, and only one extender may manage it")
        seen.add(name)


def _read(entry: Field, source: ConfigSource) -> ExtenderSettings:
    url = entry["urlPrefix"].text("").rstrip("/")  # its scheme decides on TLS whatever enableHTTPS says, as upstream
    verbs = {verb: path for verb in _VERBS if (path := entry[f"{verb}Verb"].text(""))}
    if verbs and (cause := entry["urlPrefix"].read(lambda _: why_not_allowed(url, allowed_hosts()) or "")):
        entry["urlPrefix"].fail(cause)
    managed = {each["name"].text(): each["ignoredByScheduler"].flag() for each in entry["managedResources"].entries()}
    timeout = entry["httpTimeout"]
    return ExtenderSettings(
        url=url,
        verbs=verbs,
        weight=entry["weight"].integer(0, least=1, most=2**31) if "prioritize" in verbs else 0,
        timeout=MAX_SECONDS if timeout.text("").startswith("-") else timeout.duration(DEFAULT_TIMEOUT_SECONDS),
        authorities=_authorities(entry["tlsConfig"], source),
        node_cache_capable=entry["nodeCacheCapable"].flag(),
        managed_resources=tuple(managed),
        ignored_resources=tuple(name for name, ignored in managed.items() if ignored),
        ignorable=entry["ignorable"].flag(),
    )


def _authorities(tls: Field, source: ConfigSource) -> str:
    if tls["insecure"].given and (tls["caData"].given or tls["caFile"].given):
        tls["insecure"].fail("cannot be combined with caData or caFile")
    if tls["certData"].given and tls["keyData"].given:
        _certificates(_decoded(tls["certData"]), tls["certData"])
        if "PRIVATE KEY-----" not in _decoded(tls["keyData"]):
            tls["keyData"].fail("holds no PEM private key")
    for key in _TLS_WITHOUT_EFFECT:
        if tls[key].plain():
            source.warn(tls[key], "has no effect: the server is always verified, and no client certificate is sent")
    if tls["caData"].text(""):
        return _certificates(_decoded(tls["caData"]), tls["caData"])
    if name := tls["caFile"].text(""):
        return _certificates(read_text(source.folder / name, tls["caFile"]), tls["caFile"])
    return ""


def _decoded(data: Field) -> str:
    return b64decode(data.text()).decode(errors="replace")


def _certificates(pem: str, field: Field) -> str:
    """Return the certificates without the text between them, which Go skips but `ssl` refuses unless it is ASCII."""
    import ssl  # few runs need ssl, and it is slow to import

    found = "\n".join(_CERTIFICATE.findall(pem)) or field.fail("holds no PEM certificate (BEGIN CERTIFICATE)")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=found)
    except (ssl.SSLError, TypeError):
        field.fail("holds a damaged certificate")
    return found
