"""A builder of ResourceQuotas, and a reader of the names in a list."""

from tests.support.request_table import named


def quota(**hard):
    return named("v1", "ResourceQuota", "q", spec={"hard": hard})


def names(listing):
    return [item["metadata"]["name"] for item in listing["items"]]
