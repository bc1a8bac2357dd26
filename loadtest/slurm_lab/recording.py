"""A job set, with what real Slurm did with it."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from loadtest.slurm_lab.sites import Options

RECORDED = Path(__file__).with_name("recorded.jsonl")
HORIZON = 290  # seconds from slurmctld's start, at which a job set ends

Start = tuple[int, list[int]]  # the step in which a job started, and the numbers of its nodes


@dataclass
class RecordedJob:
    """Times are in seconds from slurmctld's start."""

    options: Options
    submitted: int
    duration: int | None = None  # None if the job did not come to its end
    refused: bool = False
    starts: list[Start] = field(default_factory=list)  # a requeued job has several


@dataclass
class Recording:
    """One job set on one site. The jobs are named j0, j1 and so on."""

    site: str
    seed: int
    jobs: list[RecordedJob] = field(default_factory=list)

    @property
    def name(self) -> str:
        return f"{self.site}-{self.seed}"


def append(file: Path, recording: Recording) -> None:
    with file.open("a") as lines:
        lines.write(json.dumps(asdict(recording), separators=(",", ":")) + "\n")


def read(file: Path) -> Iterable[Recording]:
    for each in map(json.loads, file.read_text().splitlines()):
        jobs = [RecordedJob(**job | {"starts": [tuple(start) for start in job["starts"]]}) for job in each["jobs"]]
        yield Recording(each["site"], each["seed"], jobs)
