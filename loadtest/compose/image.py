"""Stands in for the images: this machine's Python, programs and checkout, laid out as the Dockerfile lays them out."""

import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from loadtest.compose.namespaces import IS_ROOT, SYSTEM_PATH

ROOT = Path(__file__).parents[2]
USER, HOME, WORKDIR = 10001, "/home/schedlab", "/app"
PROGRAMS = ("etcd", "etcdctl")
ENVIRONMENT = {
    "PATH": f"/opt/bin:{SYSTEM_PATH}",
    "HOME": HOME,
    "PYTHONUNBUFFERED": "1",
    "PYTHONPATH": "/opt/packages",
    "OPENBLAS_NUM_THREADS": "1",
}

_PACKAGES = ("apiserver", "kubelet", "schedulers", "emulator")
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64")


class Mount(NamedTuple):
    """A folder of the host, and where a container sees it."""

    source: Path
    target: str
    read_only: bool = True


def build_image(folder: Path, hosts: str) -> list[Mount]:
    """Write the image's own files into `folder`, and return all that a container mounts. `hosts` is /etc/hosts."""
    python = shlex.quote(sys.executable)
    files = {
        "etc/hosts": f"127.0.0.1 localhost\n{hosts}",
        "etc/nsswitch.conf": "hosts: files\n",
        "etc/passwd": f"schedlab:x:{USER}:{USER}::{HOME}:/bin/sh\n",
        "etc/group": f"schedlab:x:{USER}:\n",
        "bin/python": f'#!/bin/sh\nexec {python} "$@"\n',
        "bin/schedlab": f'#!/bin/sh\nexec {python} -P -m emulator "$@"\n',
        "bin/locust": f'#!/bin/sh\nexec {python} -P -m locust "$@"\n',
    }
    for name, text in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        for each in (path, path.parent):
            each.chmod(0o755)
    if (libraries := Path("/etc/ld.so.cache")).exists():
        shutil.copy(libraries, folder / "etc")
    programs = {name: Path(shutil.which(name) or name).resolve(strict=True) for name in PROGRAMS}
    for name, program in programs.items():
        (folder / "bin" / name).symlink_to(program)
    shared = {*_SYSTEM, sys.prefix, sys.base_prefix, *(str(program.parent) for program in programs.values())}
    return [
        *(Mount(Path(path), path) for path in shared if Path(path).exists()),
        *(Mount(ROOT / name, f"/opt/packages/{name}") for name in _PACKAGES),
        Mount(ROOT / "loadtest", f"{WORKDIR}/loadtest"),
        Mount(folder / "etc", "/etc"),
        Mount(folder / "bin", "/opt/bin"),
    ]


def users_folder(path: Path) -> Path:
    """Make a folder, if it is not there yet, that belongs to the image's user."""
    path.mkdir(parents=True, exist_ok=True)
    if IS_ROOT:
        os.chown(path, USER, USER)
    return path
