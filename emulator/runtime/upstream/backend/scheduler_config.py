"""Builds the KubeSchedulerConfiguration for a replica's real kube-scheduler."""

from pathlib import Path

from apiserver.model.input.fields import Field
from apiserver.model.objects import Obj
from apiserver.model.values.duration import format_duration
from emulator.runtime.upstream.backend.replica_names import name_for
from emulator.runtime.upstream.limits import client_connection
from emulator.scenario.sections.schedulers import names_under
from emulator.spec.scenario import Scenario
from schedulers.engine import ConfigSource
from schedulers.engines.kube.config.configuration import KIND, configuration_document
from schedulers.engines.kube.config.schema import API_VERSION
from schedulers.process.deployment import LeaderGroup
from schedulers.settings import Election


def configuration_for(scenario: Scenario, group: LeaderGroup) -> Obj:
    (replica,) = group.replicas
    spec = replica.scheduler
    entry = next(each for each in scenario.document["schedulers"] if each["name"] == spec.name)
    source = ConfigSource(spec.name, Field.of(entry.get("config"), "scenario"), Path(), lambda *_: None)
    given: Obj = configuration_document(source)[0].plain() or {}
    written = given.get("profiles") or [{}]
    by_name = {profile.get("schedulerName"): profile for profile in written if profile}
    profiles = [
        (by_name.get(name) or written[0] or {}) | {"schedulerName": name_for(replica, name)}
        for name in names_under(spec)
    ]
    own = {"apiVersion": API_VERSION, "kind": KIND, "profiles": profiles, "leaderElection": _election(group.election)}
    return given | own | {"clientConnection": (given.get("clientConnection") or {}) | client_connection(spec)}


def _election(election: Election | None) -> Obj:
    if election is None:
        return {"leaderElect": False}
    return {
        "leaderElect": True,
        "resourceName": election.lease,
        "resourceNamespace": election.namespace,
        "leaseDuration": format_duration(election.lease_duration),
        "renewDeadline": format_duration(election.renew_deadline),
        "retryPeriod": format_duration(election.retry_period),
    }
