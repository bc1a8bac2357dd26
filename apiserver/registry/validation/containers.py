"""Checks of a pod's containers and their resources."""

from apiserver.model.core.shape import is_sidecar
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.names import dns_label_fault, key_fault
from apiserver.model.values.quantity import is_extended, parse_quantity
from apiserver.registry.validation.problems import (
    Problems,
    check_amounts,
    check_choice,
    check_counts,
    check_distinct,
    check_range,
    check_text,
    duplicate,
    each,
    forbidden,
    invalid,
    not_found,
    required,
)

RESIZABLE = ("cpu", "memory")

_PROBES = ("livenessProbe", "readinessProbe", "startupProbe")
_HANDLERS = ("exec", "httpGet", "tcpSocket", "grpc")


def check_containers(spec: Obj, path: str) -> Problems:
    main, first = list(each(spec, "containers", path)), list(each(spec, "initContainers", path))
    if not main:
        yield required(f"{path}.containers")
    for container, place in main + first:
        yield from _check_container(container, place, spec)
    for container, place in main:
        if "restartPolicy" in container:
            yield forbidden(f"{place}.restartPolicy", "may not be set for non-init containers")
    for container, place in first:
        yield from check_choice(container, "restartPolicy", place, ("Always",))
        for key in () if is_sidecar(container) else ("lifecycle", *_PROBES):
            if key in container:
                yield forbidden(f"{place}.{key}", "may not be set for init containers without restartPolicy=Always")
    yield from check_distinct(main + first)
    yield from _check_host_ports(main)


def check_resources(resources: Obj, path: str) -> Problems:
    limits = resources.get("limits", EMPTY)
    for key in ("limits", "requests"):
        for name in resources.get(key, ()):
            yield from check_text(f"{path}.{key}[{name}]", name, _resource_name_fault(name))
        yield from check_amounts(resources, key, path)
    for name, request in resources.get("requests", EMPTY).items():
        whole = is_extended(name) or name.startswith("hugepages-")  # such a resource cannot be overcommitted
        if name not in limits:
            if whole:
                yield required(f"{path}.limits", "Limit must be set for non overcommitable resources")
        elif whole and parse_quantity(request) != parse_quantity(limits[name]):
            yield invalid(f"{path}.requests", request, f"must be equal to {name} limit of {limits[name]}")
        elif parse_quantity(request) > parse_quantity(limits[name]):
            yield invalid(f"{path}.requests", request, f"must be less than or equal to {name} limit of {limits[name]}")


def _resource_name_fault(name: str) -> str | None:
    if "/" in name or name.startswith("hugepages-"):
        return key_fault(name)
    return None if name in (*RESIZABLE, "ephemeral-storage") else "must be a standard resource type or fully qualified"


def _check_container(container: Obj, path: str, spec: Obj) -> Problems:
    if name := container.get("name"):
        yield from check_text(f"{path}.name", name, dns_label_fault(name))
    else:
        yield required(f"{path}.name")
    if "image" not in container:
        yield required(f"{path}.image")
    yield from check_choice(container, "imagePullPolicy", path, ("Always", "IfNotPresent", "Never"))
    yield from check_choice(container, "terminationMessagePolicy", path, ("FallbackToLogsOnError", "File"))
    yield from check_resources(container["resources"], f"{path}.resources")
    for port, place in each(container, "ports", path):
        yield from _check_port(port, place, spec.get("hostNetwork", False))
    for variable, place in each(container, "env", path):
        if not variable.get("name"):
            yield required(f"{place}.name")
        if "value" in variable and "valueFrom" in variable:
            yield invalid(f"{place}.valueFrom", "", "may not be specified when `value` is not empty")
    volumes = {volume.get("name") for volume in spec.get("volumes", ())}
    for mount, place in each(container, "volumeMounts", path):
        if mount.get("name") not in volumes:
            yield not_found(f"{place}.name", mount.get("name", ""))
        if not mount.get("mountPath"):
            yield required(f"{place}.mountPath")
    for policy, place in each(container, "resizePolicy", path):
        yield from check_choice(policy, "resourceName", place, RESIZABLE, needed=True)
        yield from check_choice(policy, "restartPolicy", place, ("NotRequired", "RestartContainer"), needed=True)
        if spec["restartPolicy"] == "Never" and policy.get("restartPolicy") == "RestartContainer":
            why = "must be 'NotRequired' when `restartPolicy` is 'Never'"
            yield invalid(f"{path}.resizePolicy", "RestartContainer", why)
    for key in _PROBES:
        if key in container:
            yield from _check_probe(container[key], f"{path}.{key}")


def _check_port(port: Obj, path: str, host_network: bool) -> Problems:
    if port.get("containerPort"):
        yield from check_range(port, "containerPort", path, 1, 65535)
    else:
        yield required(f"{path}.containerPort")
    yield from check_range(port, "hostPort", path, 1, 65535)
    yield from check_choice(port, "protocol", path, ("SCTP", "TCP", "UDP"))
    if host_network and port.get("hostPort") not in (None, port.get("containerPort")):
        yield invalid(f"{path}.hostPort", port["hostPort"], "must match `containerPort` when `hostNetwork` is true")


def _check_host_ports(containers: list[tuple[Obj, str]]) -> Problems:
    taken = set()
    for port, place in (pair for container, path in containers for pair in each(container, "ports", path)):
        if "hostPort" in port:
            if (claim := f"{port['protocol']}/{port.get('hostIP', '')}/{port['hostPort']}") in taken:
                yield duplicate(f"{place}.hostPort", claim)
            taken.add(claim)


def _check_probe(probe: Obj, path: str) -> Problems:
    handlers = [key for key in _HANDLERS if key in probe]
    if not handlers:
        yield required(path, "must specify a handler type")
    for key in handlers[1:]:
        yield forbidden(f"{path}.{key}", "may not specify more than 1 handler type")
    yield from check_counts(
        probe, path, "initialDelaySeconds", "timeoutSeconds", "periodSeconds", "successThreshold", "failureThreshold"
    )
