"""A scenario whose plugin raises."""

SOURCE = """
import sys
from schedulers.engines.batch.plugins import BatchPlugin
from schedulers.engines.kube import api
from schedulers.engines.omega.engine import OmegaEngine
from schedulers.engines.volcano.api import Plugin

def rack():
    return {}["rack"]

class Mine(BASES):
    def METHOD(self, *arguments):
        return BODY
    MORE
"""
NODES = [{"name": "n", "count": 2, "capacity": {"cpu": 1, "memory": "1Gi"}}]
WORKLOAD = {"name": "w", "jobs": 3, "duration": "1s", "requests": {"cpu": 1}}


def written(folder, bases, method, more="", body="rack()"):
    text = SOURCE.replace("BASES", bases).replace("METHOD", method).replace("MORE", more).replace("BODY", body)
    (folder / "mine.py").write_text(text)
    return f"{folder}/mine.py:Mine"


def scenario(**scheduler):
    return {"duration": "10s", "nodes": NODES, "schedulers": [{"name": "s", **scheduler}], "workloads": [WORKLOAD]}


def with_plugin(name, *disabled):
    plugins = {"enabled": [{"name": name}], "disabled": [{"name": each} for each in disabled]}
    return scenario(config={"profiles": [{"plugins": {"multiPoint": plugins}}]})


def assert_shows_the_users_code(message):
    assert "Mine failed in " in message
    assert "KeyError: 'rack' (mine.py:9)\nTraceback (most recent call last):\n" in message
    assert message.count('  File "') == message.count('mine.py", line') == 2
