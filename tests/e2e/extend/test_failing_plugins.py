"""A plugin that raises, as the command and a live run report it."""

import pytest
import yaml

import emulator
from emulator.runtime.loading import load_scenario
from tests.support.commands import schedlab
from tests.support.schedulers.failing_plugins import (
    assert_shows_the_users_code,
    scenario,
    with_plugin,
    written,
)


def test_compare_exits_with_1_and_shows_the_traceback_once(tmp_path):
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(with_plugin(written(tmp_path, "api.Filter", "filter"))))
    ran = schedlab("compare", tmp_path / "s.yaml")
    assert ran.returncode == 1
    assert_shows_the_users_code(ran.stderr)


def test_on_the_real_clock_the_traceback_comes_from_the_actor(live, tmp_path):
    with pytest.raises(emulator.RunError) as failure:
        live.run(load_scenario(scenario(engine=written(tmp_path, "OmegaEngine", "decide"))), lambda _: None)
    assert_shows_the_users_code(str(failure.value))
