import asyncio

from apiserver.model.input.fields import Field
from apiserver.registry.offline import admitted
from emulator.addons.built_in import BUILT_IN
from schedulers.engine import ConfigSource
from schedulers.engines.kube.config.configuration import read_configuration
from schedulers.engines.kube.explanation import explain
from tests.support.placement_cases import FOLDER, placement_cases


def test_every_decision_recorded_from_kube_scheduler_is_matched_exactly():
    config = read_configuration(ConfigSource("default-scheduler", Field("profiles.yaml", ""), FOLDER, print))
    recorded, ours = {}, {}
    for case in placement_cases():
        objects = admitted(case["objects"], BUILT_IN.extension)
        profile = config.profiles[objects[-1]["spec"]["schedulerName"]]
        outcome = asyncio.run(explain(objects[-1], objects, config, profile)).outcome()
        if outcome != case["expect"]:
            recorded[case["name"]], ours[case["name"]] = case["expect"], outcome
    assert ours == recorded
