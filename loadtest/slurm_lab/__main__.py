"""Records job sets on real Slurm, and adds them to a file. It must run as root."""

from argparse import ArgumentParser
from pathlib import Path

from loadtest.slurm_lab.recorder import AT_ONCE, FIRST_PORT, record_all
from loadtest.slurm_lab.recording import append
from loadtest.slurm_lab.sites import SITES

parser = ArgumentParser(prog="python -m loadtest.slurm_lab", description=__doc__)
parser.add_argument("file", type=Path)
parser.add_argument("seeds", type=int, nargs="+", help="each is played on every site")
parser.add_argument("--sites", nargs="+", choices=list(SITES), default=list(SITES))
parser.add_argument("--at-once", type=int, default=AT_ONCE, help="how many clusters run at a time")
parser.add_argument("--port", type=int, default=FIRST_PORT, help="the first of the loopback ports")
given = parser.parse_args()
for recording in record_all([(site, seed) for seed in given.seeds for site in given.sites], given.at_once, given.port):
    append(given.file, recording)
