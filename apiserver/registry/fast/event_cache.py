"""A cache of validated Events. A component sends one for each pod, and they differ only in what names the pod."""

from msgspec import msgpack

from apiserver.model.kinds import Kind
from apiserver.model.requests import Reply, Request
from apiserver.model.values.names import path_segment_fault
from apiserver.registry.write.drafts import Draft, draft_of
from apiserver.registry.write.verbs import Verbs

_MAX_DRAFTS = 256  # a key holds the Event's time, so it is of use for a second

_encode = msgpack.Encoder().encode


class EventCache:
    """Builds a new Event from the validated draft of one that differs in its subject and its message."""

    def __init__(self, verbs: Verbs) -> None:
        self._verbs = verbs
        self._drafts: dict[bytes, Draft] = {}

    def create(self, kind: Kind, request: Request) -> Reply:
        verbs, key = self._verbs, _key(request)
        if key is None:
            return verbs.write(kind, request)
        if (cached := self._drafts.get(key)) is None:
            draft = verbs.finish(draft_of(verbs.head, verbs.strategy_for(kind), kind, request))
            if len(self._drafts) >= _MAX_DRAFTS:
                self._drafts.clear()
            self._drafts[key] = draft
            return verbs.store(draft)
        sent, event = request.body, cached.new.copy()
        event["metadata"] = {"generateName": sent["metadata"]["generateName"], "namespace": request.namespace}
        subject = {"name": sent["involvedObject"]["name"], "uid": sent["involvedObject"]["uid"]}
        event["involvedObject"], event["message"] = event["involvedObject"] | subject, sent["message"]
        verbs.identify(kind, event["metadata"])
        return verbs.store(Draft(cached.strategy, kind, None, request, None, event))


def _key(request: Request) -> bytes | None:
    """Return a key of all but the fields in which Events differ, or None if one of those needs the full checks."""
    try:
        event, subject = request.body.copy(), request.body["involvedObject"].copy()
        metadata = event.pop("metadata")
        prefix = metadata["generateName"]
        texts = prefix, subject.pop("name"), subject.pop("uid"), event.pop("message")
        is_plain = len(metadata) == 2 and metadata["namespace"] == request.namespace != ""
    except (KeyError, TypeError, AttributeError):
        return None
    for text in texts:
        if type(text) is not str or not text:
            return None
    if not is_plain or request.options or request.restore or path_segment_fault(prefix):
        return None
    event["involvedObject"] = subject
    return _encode((request.namespace, request.version, event))
