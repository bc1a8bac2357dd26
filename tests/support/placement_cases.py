"""560 small random clusters, and what kube-scheduler 1.34.3 decided for the last pod of each under profiles.yaml.

A case is `{name, objects, expect}`. Its objects are as submitted, before defaults and admission, with their statuses.
`expect` has the form of `schedlab explain -o json`. No case has volumes, extenders or nominated pods.
"""

import json
import lzma

from tests.support.needs import ROOT

FOLDER = ROOT / "tests/schedulers/engines/kube/recorded"


def placement_cases(every=1):
    lines = lzma.decompress((FOLDER / "cases.jsonl.xz").read_bytes()).splitlines()
    return [json.loads(line) for line in lines[::every]]
