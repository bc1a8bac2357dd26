"""The configurations of admission webhooks."""

from collections.abc import Iterator

from apiserver.client.outbound import allowed_hosts, parse_url, why_not_allowed
from apiserver.model import kinds
from apiserver.model.kinds import KINDS
from apiserver.model.objects import EMPTY, Obj
from apiserver.registry.printers.columns import (
    AGE,
    NAME,
    count,
)
from apiserver.registry.strategy import Strategy
from apiserver.registry.validation.problems import (
    Problems,
    check_choice,
    check_distinct,
    check_range,
    check_selector,
    each,
    forbidden,
    invalid,
    required,
)


def _check_webhooks(configuration: Obj, old: Obj | None) -> Problems:
    for hook, place in each(configuration, "webhooks", ""):
        if not hook.get("name"):
            yield required(f"{place}.name")
        elif hook["name"].count(".") < 2:
            why = "should be a domain with at least three segments separated by dots"
            yield invalid(f"{place}.name", hook["name"], why)
        yield from _check_client(hook.get("clientConfig", EMPTY), f"{place}.clientConfig")
        if hook.get("matchConditions") and "url" in hook.get("clientConfig", EMPTY):
            why = "schedlab does not evaluate CEL. Use rules and selectors, or make the test in the webhook itself"
            yield forbidden(f"{place}.matchConditions", why)
        yield from check_choice(hook, "failurePolicy", place, ("Fail", "Ignore"))
        yield from check_choice(hook, "reinvocationPolicy", place, ("IfNeeded", "Never"))
        yield from check_choice(hook, "sideEffects", place, ("None", "NoneOnDryRun"), needed=True)
        yield from check_range(hook, "timeoutSeconds", place, 1, 30)
        if not {"v1", "v1beta1"} & set(hook.get("admissionReviewVersions", ())):
            yield required(f"{place}.admissionReviewVersions", "must specify one of v1, v1beta1")
        for key in ("namespaceSelector", "objectSelector"):
            yield from check_selector(hook[key], f"{place}.{key}")
        for rule, path in each(hook, "rules", place):
            lists = ("operations", "apiGroups", "apiVersions", "resources")
            yield from (required(f"{path}.{key}") for key in lists if key not in rule)
            for operation in rule.get("operations", ()):
                known = ("*", "CONNECT", "CREATE", "DELETE", "UPDATE")
                yield from check_choice({"operations": operation}, "operations", path, known)
    yield from check_distinct(each(configuration, "webhooks", ""))


def _check_client(client: Obj, path: str) -> Problems:
    if ("url" in client) == ("service" in client):
        yield required(path, "exactly one of url or service is required")
    elif "url" in client:
        try:
            if parse_url(client["url"]).query:
                raise ValueError("query parameters are not permitted in the URL")
        except ValueError as error:
            yield invalid(f"{path}.url", client["url"], str(error))


def _warnings(configuration: Obj) -> Iterator[str]:
    for hook in configuration.get("webhooks", ()):
        if "url" not in hook["clientConfig"]:
            yield f"webhook {hook['name']}: it is never called, as nothing runs behind a Service. Give clientConfig.url"
        elif refusal := why_not_allowed(hook["clientConfig"]["url"], allowed_hosts()):
            yield f"webhook {hook['name']}: {refusal}"


_COLUMNS = (NAME, count("Webhooks", "webhooks"), AGE)
STRATEGIES = tuple(
    Strategy(KINDS[resource], validate=_check_webhooks, counts_generations=True, warnings=_warnings, columns=_COLUMNS)
    for resource in (kinds.MUTATING_WEBHOOKS, kinds.VALIDATING_WEBHOOKS)
)
