"""Plays a sequence of writes on two API servers, and says where their answers first differ."""

from tests.support.apiserver.apply_sequences import path_of, sequence

# These differ between servers and between moments, so only their presence is compared.
_VARYING = ("clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort", "creationTimestamp", "time")
_IGNORED = ("resourceVersion", "uid", "controller-uid", "batch.kubernetes.io/controller-uid")


def comparable(value):
    """Leave out the empty values that only Go writes. `fieldsV1` is compared exactly."""
    if isinstance(value, list):
        return list(map(comparable, value))
    if not isinstance(value, dict):
        return value
    kept = {
        key: each if key == "fieldsV1" else bool(each) if key in _VARYING else comparable(each)
        for key, each in value.items()
        if key not in _IGNORED
    }
    if "managedFields" in kept:  # the order of the entries depends on when a second ends
        entries = kept["managedFields"]
        kept["managedFields"] = {
            " ".join(entry.get(key, "") for key in ("manager", "operation", "apiVersion", "subresource")): entry
            for entry in entries
        }
        assert len(kept["managedFields"]) == len(entries)
    return {key: each for key, each in kept.items() if each not in (None, "", {}, [])}


def differences(ours, theirs, path=""):
    if isinstance(ours, dict) and isinstance(theirs, dict):
        for key in sorted(ours | theirs):
            yield from differences(ours.get(key), theirs.get(key), f"{path}/{key}")
    elif ours != theirs:
        yield f"{path}\n    ours:     {ours}\n    upstream: {theirs}"


def outcome(code, body):
    if code < 400:
        return {"code": code, "reply": comparable(body)}
    causes = body.get("details", {}).get("causes", ()) if code == 409 else ()
    conflicts = sorted((cause["reason"], cause["field"], cause["message"]) for cause in causes)
    return {
        "code": code,
        "conflicts": conflicts,
        "lines": sorted(body["message"].split("\n"))[:1] if len(causes) == 1 else None,
    }


def play(servers, kind, seed):
    """Return the codes that both servers gave. Raises AssertionError at the first difference."""
    lives, codes = [None, None], []
    for index, make in enumerate(sequence(kind, seed)):
        answers, messages, rewritten = [], [], []
        for side, server in enumerate(servers):
            code, body = server.request(*(step := make(before := lives[side])))
            lives[side] = server.get(path_of(kind, f"o{seed}"))
            answers.append(outcome(code, body) | {"stored": comparable(lives[side])})
            messages.append(body.get("message"))
            rewritten.append(_version(lives[side]) != _version(before))
        if 'Invalid value: "null"' in (messages[1] or ""):
            break  # upstream leaves a null where it has emptied a custom object's mapping, and then refuses the null
        if "fieldManager=kubectl" in step.path and "before-first-apply" in (messages[1] or ""):
            break  # here an object without entries counts as applied by kubectl
        found = list(differences(*answers))
        if rewritten == [True, False]:  # the reverse is no fault: upstream also stores a mere reordering of entries
            found.append("only upstream keeps the resourceVersion")
        assert not found, "\n  ".join([f"{kind}, seed {seed}, step {index}: {step}", *found, *filter(None, messages)])
        codes.append(code)
    return codes


def _version(obj):
    return obj and obj["metadata"].get("resourceVersion")
