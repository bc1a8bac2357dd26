"""The fields that the ElasticQuotas of scheduler-plugins and of Koordinator have in common."""

from apiserver.model.apis.gangs import Quantities
from apiserver.model.objects import Obj
from apiserver.registry.validation.custom import check_quantities, parsed_spec
from apiserver.registry.validation.problems import Problems
from emulator.addons.base.fields import Fields


class QuotaSpec(Fields):
    """The spec of an ElasticQuota."""

    min: Quantities = {}
    max: Quantities = {}


class _Status(Fields):
    used: Quantities = {}


class WithUsed(Fields):
    """The `read_fields` of an ElasticQuota."""

    status: _Status | None = None


def check_quota(quota: Obj, old: Obj | None) -> Problems:
    if spec := (yield from parsed_spec(quota, QuotaSpec)):
        yield from check_quantities(spec.min, "spec.min")
        yield from check_quantities(spec.max, "spec.max")
