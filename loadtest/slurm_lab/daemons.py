"""Starts Slurm's daemons on loopback, each with its files in a folder of its own."""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from loadtest.slurm_lab.sites import ACCOUNTS, CRED_EXPIRE, MEGABYTES, QOSES, USERS, Site

PROGRAMS = ("munged", "slurmctld", "slurmd", "slurmdbd", "mariadbd")
PORTS_PER_CLUSTER = 10

_PATH = f"{os.environ.get('PATH', '')}:/usr/sbin"
_PATIENCE_SECONDS = 90


def is_installed() -> bool:
    return all(shutil.which(name, path=_PATH) for name in PROGRAMS)


class Daemons(ExitStack):
    """The processes that read one slurm.conf. They end with the `with` block."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        folder.mkdir(exist_ok=True)
        folder.chmod(0o755)
        self._environment = {"PATH": _PATH, "SLURM_CONF": str(folder / "slurm.conf"), "SLURM_TIME_FORMAT": "%s"}

    def start(self, *command: str) -> None:
        log = self.enter_context((self.folder / f"{command[0]}.log").open("a"))
        process = subprocess.Popen(command, cwd=self.folder, env=self._environment, stdout=log, stderr=log)
        self.callback(_stop, process)

    def run(self, *command: str, user: str | None = None, check: bool = True) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            cwd=self.folder,
            env=self._environment,
            user=user,
            check=check,
            capture_output=True,
            text=True,
            timeout=_PATIENCE_SECONDS,
        )


class Services(Daemons):
    """What all clusters share: munged, and slurmdbd with its database."""

    def __init__(self, folder: Path, port: int) -> None:
        super().__init__(folder)
        self._port, self._munge = port, folder / "munge"

    def start_all(self) -> None:
        folder, database = self.folder, ("--no-defaults", "--user=root", f"--datadir={self.folder}/db")
        self.run("mungekey", "-c", "-k", "key")
        self.start("munged", "-Ff", "--key-file=key", f"--socket={self._munge}", "--pid-file=m.pid", "--seed-file=seed")
        self.run("mariadb-install-db", *database)
        address = f"--socket={folder}/db.sock", "--bind-address=127.0.0.1", f"--port={self._port + 1}"
        self.start("mariadbd", *database, *address, "--skip-grant-tables", "--innodb-flush-log-at-trx-commit=0")
        wait_until(lambda: _listens(self._port + 1), "MariaDB")
        lines = [f"AuthInfo=socket={self._munge}", "SlurmUser=root", "DbdHost=localhost", f"DbdPort={self._port}"]
        lines += ["CommunicationParameters=NoInAddrAny", f"PidFile={folder}/d.pid", "StorageUser=root"]
        lines += ["StorageType=accounting_storage/mysql", "StorageHost=127.0.0.1", f"StoragePort={self._port + 1}"]
        _write(folder / "slurmdbd.conf", lines).chmod(0o600)
        _write(folder / "slurm.conf", ["ClusterName=none", "SlurmctldHost=localhost", *self.client_lines(True)])
        self.start("slurmdbd", "-D")
        wait_until(lambda: _listens(self._port), "slurmdbd")
        for name, keys in QOSES.items():
            self.run("sacctmgr", "-i", "add", "qos", name, *keys.split())

    def client_lines(self, accounting: bool) -> list[str]:
        storage = ["Type=accounting_storage/slurmdbd", "Host=127.0.0.1", f"Port={self._port}", f"Pass={self._munge}"]
        stored = [f"AccountingStorage{each}" for each in storage if accounting]
        return [f"AuthInfo=socket={self._munge},cred_expire={CRED_EXPIRE}", *stored]

    def add_cluster(self, name: str) -> None:
        add, where = ("sacctmgr", "-i", "add"), f"Cluster={name}"
        self.run(*add, "cluster", name)
        for account, keys in ACCOUNTS.items():
            self.run(*add, "account", account, where, *keys.split())
        for user, (account, shares) in USERS.items():
            self.run(*add, "user", user, where, f"Account={account}", f"Fairshare={shares}", f"QOS=normal,{_QOS_NAMES}")


_QOS_NAMES = ",".join(QOSES)


@contextmanager
def cluster(site: Site, name: str, port: int, services: Services) -> Iterator[Daemons]:
    """Start a site's slurmd daemons. The caller starts slurmctld, whose periodic work counts from its start."""
    with Daemons(folder := services.folder / name) as daemons:
        (folder / "state").mkdir()
        lines = [f"ClusterName={name}", "SlurmctldHost=localhost(127.0.0.1)", f"SlurmctldPort={port}"]
        lines += ["CommunicationParameters=NoCtldInAddrAny,NoInAddrAny", "SlurmUser=root", "MpiDefault=none"]
        lines += [f"StateSaveLocation={folder}/state", f"SlurmdSpoolDir={folder}/%n", "MailProg=/bin/true"]
        lines += [f"SlurmctldPidFile={folder}/c.pid", f"SlurmdPidFile={folder}/%n.pid", "MinJobAge=900"]
        lines += ["ProctrackType=proctrack/pgid", "SlurmdParameters=config_overrides", "ReturnToService=2"]
        gres = f"Gres=gpu:{site.gpus}" if site.gpus else ""
        for index, cpus in enumerate(site.cpus):
            address = f"NodeHostname=localhost NodeAddr=127.0.0.1 Port={port + 1 + index}"
            keys = site.node_keys.get(index, "")
            lines.append(f"NodeName=n-{index} {address} CPUs={cpus} RealMemory={MEGABYTES} {gres} {keys}")
        if site.gpus:  # Slurm wants a file for each GPU, and never opens it
            lines.append("GresTypes=gpu")
            files = [_write(folder / f"gpu{index}", []) for index in range(site.gpus)]
            _write(folder / "gres.conf", [f"Name=gpu File={file}" for file in files])
        _write(folder / "slurm.conf", [*lines, *services.client_lines(site.accounting), *site.scheduling_lines()])
        for index in range(len(site.cpus)):
            daemons.start("slurmd", "-D", "-N", f"n-{index}")
        yield daemons


def wait_until(holds: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(1)


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _write(file: Path, lines: list[str]) -> Path:
    file.write_text("".join(f"{line}\n" for line in lines))
    return file


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(15)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
