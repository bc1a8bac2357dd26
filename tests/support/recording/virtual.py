"""Recordings of a cluster on the virtual clock. As in a real one, no pod in them states its duration."""

import json
from datetime import UTC, datetime

import msgspec

from apiserver.model.kinds import EVENTS, LEASES, PODS
from emulator.experiments.recording.run_times import has_ended, has_started, run_of
from emulator.spec import recording
from tests.support.cluster import Cluster

_LINES = {"ADDED": recording.Added, "MODIFIED": recording.Modified, "DELETED": recording.Deleted}
_UNSTATED = ("schedlab/duration", "schedlab/exit-code", "schedlab/fault", "schedlab/shutdown")


class RecordedCluster(Cluster):
    """The recording begins after 10 s. Its seed differs from a replay's, so that new pods get other names there."""

    def __init__(self, **scenario):
        super().__init__(**{"seed": 99, "schedulers": [{"name": "default-scheduler"}], **scenario})
        self.advance("10s")
        self._origin, self._started = self.now, {}
        start = datetime.fromtimestamp(self.registry.clock.unix_time(), UTC).isoformat()
        listed = [obj for resource, obj in self.registry.cache.everything() if _is_recorded(resource)]
        self.lines = [recording.Header(start=start), *(recording.Listed(object=obj) for obj in listed)]
        self.lines.append(recording.Synced())
        self.registry.observers.append(self)

    def observe(self, commits, changes):
        for change in (each for each in changes if _is_recorded(each.resource)):
            now, obj, before = round(change.time - self._origin, 6), change.object, change.previous or {}
            self.lines.append(_LINES[change.type](t=now, object=obj))
            if change.resource == PODS:
                uid = obj["metadata"]["uid"]
                if has_started(obj) and not has_started(before):
                    self._started[uid] = now
                if has_ended(obj) and not has_ended(before) and (ran := run_of(obj, now, self._started.get(uid))):
                    self.lines.append(ran)

    def record(self, sample):
        pass

    def pods_of(self, app):
        pods = (pod for pod in self.list(PODS) if "deletionTimestamp" not in pod["metadata"])
        return [pod for pod in pods if pod["metadata"]["name"].startswith(f"{app}-")]

    def save(self, path):
        """End the recording, and return its path."""
        lines = [*self.lines, recording.End(t=self.now - self._origin)]
        plain = (json.loads(msgspec.json.encode(line), object_hook=_unstated) for line in lines)
        path.write_text("".join(f"{json.dumps(line)}\n" for line in plain))
        self.close()
        return path


def _is_recorded(resource):
    return resource not in (EVENTS, LEASES) and not resource.endswith(".schedlab")


def _unstated(mapping):
    return {key: value for key, value in mapping.items() if key not in _UNSTATED}
