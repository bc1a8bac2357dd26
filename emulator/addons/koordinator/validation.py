"""Checks of Reservations and NodeMetrics."""

from msgspec import MsgspecError

from apiserver.model.apis.koordinator.node_metric import parse_node_metric
from apiserver.model.apis.koordinator.reservation import ReservationSpec, parse_reservation
from apiserver.model.errors import Problem
from apiserver.model.objects import Obj
from apiserver.model.values.duration import parse_duration
from apiserver.registry.validation.custom import parsed_spec
from apiserver.registry.validation.problems import Problems, check_selector, invalid, required
from emulator.addons.base.fields import MALFORMED
from emulator.addons.base.strategy import POD_TEMPLATE, check_type


def check_reservation(reservation: Obj, old: Obj | None) -> Problems:
    if (spec := (yield from parsed_spec(reservation, ReservationSpec))) is None:
        return
    problems = list(check_type(spec.template, POD_TEMPLATE, "spec.template"))
    if not spec.owners:
        problems.append(required("spec.owners"))
    for index, owner in enumerate(spec.owners):
        problems += _check_selector(owner.label_selector, f"spec.owners[{index}].labelSelector")
    try:
        parse_duration(spec.ttl)
    except ValueError:
        problems.append(invalid("spec.ttl", spec.ttl, "must be a duration, such as 30m"))
    yield from problems
    if not problems:
        try:
            parse_reservation(reservation)
        except (MsgspecError, *MALFORMED) as error:
            yield Problem("spec", f"Invalid value: the template, the status or the restricted options: {error}")


def check_node_metric(metric: Obj, old: Obj | None) -> Problems:
    try:
        parse_node_metric(metric)
    except (MsgspecError, ValueError) as error:
        yield Problem("spec", f"Invalid value: the spec or the status: {error}")


def _check_selector(selector: Obj | None, path: str) -> Problems:
    if not selector:
        return
    yield from list(check_type(selector, "meta/v1.LabelSelector", path)) or check_selector(selector, path)
