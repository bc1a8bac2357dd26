"""Writes a cluster's objects as a dump that has one object on each line."""

import re
import time

from apiserver.model.input.object_streams import SNAPSHOT_END, SNAPSHOT_FORMAT
from apiserver.model.objects import format_timestamp
from emulator.experiments.recording.out_file import OutFile
from emulator.experiments.recording.source import SourceCluster

# JSON may hold these characters as they are, but YAML refuses them or takes them for line breaks.
_NOT_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


async def take_snapshot(source: SourceCluster, out: OutFile) -> None:
    await source.list_all()
    title = f"schedlab snapshot, format {SNAPSHOT_FORMAT}, taken {format_timestamp(int(time.time()))}"
    if out.name.lower().removesuffix(".gz").endswith(".json"):
        out.write(
            b'{"apiVersion":"v1","kind":"List","metadata":{"annotations":{"schedlab/snapshot":"%b"}},"items":['
            % title.encode()
        )
        for index, body in enumerate(source.objects()):
            out.write((b",\n" if index else b"\n") + _portable(body))
        out.write(b"\n]}\n")
    else:
        out.write(f"# {title}\n".encode())
        for body in source.objects():
            out.write(b"--- %b\n" % _portable(body))
        out.write(f"{SNAPSHOT_END}\n".encode())
    out.finish()


def _portable(body: bytes) -> bytes:
    if body.isascii() and b"\x7f" not in body:
        return body
    return _NOT_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", body.decode()).encode()
