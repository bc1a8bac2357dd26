"""What Slurm 22.05.8 did with seeded job sets. The `slurm` benchmark replays the further seeds too."""

import pytest

from loadtest.slurm_lab.recording import RECORDED, read
from loadtest.slurm_lab.replay import first_difference

SETS = [each for each in read(RECORDED) if each.seed <= 4]
KNOWN_TO_DIFFER = {"fair-share-2"}  # docs/internals/validation.md has the cause


@pytest.mark.parametrize("recording", SETS, ids=lambda each: each.name)
def test_each_job_starts_when_and_where_it_did_under_real_slurm(recording):
    difference = first_difference(recording)
    assert (difference is not None) == (recording.name in KNOWN_TO_DIFFER), difference
