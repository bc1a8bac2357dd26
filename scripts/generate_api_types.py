"""Writes apiserver/model/schema/api_types.json from the type descriptors that Go keeps in a kubectl binary.

    python scripts/generate_api_types.py "$(which kubectl)" > apiserver/model/schema/api_types.json

The protobuf descriptors in the same binary would not do: they do not say which structs JSON inlines, nor for which
fields a zero differs from no value. The binary must be one for 64-bit little-endian Linux, built with Go 1.19 or newer.

The markers that say how lists and maps merge are only comments in Go. They come from the OpenAPI of a kube-apiserver
of the same version, which is started for the purpose, so it and etcd must be on PATH.
"""

import json
import re
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from loadtest.upstream import kube_apiserver

_STABLE_PACKAGE = re.compile(r"k8s\.io/api/\w+/v\d")
_SCALARS = {1: "bool", 2: "int64", 5: "int32", 6: "int64", 8: "byte", 14: "double", 24: "string"}  # by reflect.Kind
_MAP, _POINTER, _SLICE, _STRUCT = 21, 22, 23, 25
_OWN_ENCODING = ("Time", "MicroTime", "Duration", "Quantity", "IntOrString", "FieldsV1", "RawExtension")
_ZEROS = {"string": '""', "bool": "false", "quantity": '"0"', "duration": '"0s"'}
_ZEROS |= dict.fromkeys(("int32", "int64", "double", "intOrString"), "0")
_HEADER = 48  # the size of abi.Type, after which comes what is particular to the kind
_RELOCATIONS = 4  # SHT_RELA


class GoBinary:
    """Reads the structures of Go's internal/abi package. A type is known by its address."""

    def __init__(self, data: bytes) -> None:
        (table,) = struct.unpack_from("<Q", data, 0x28)
        size, count, names = struct.unpack_from("<HHH", data, 0x3A)
        headers = [struct.unpack_from("<IIQQQQ", data, table + index * size) for index in range(count)]
        self._memory = bytearray(max(address + length for *_, address, _, length in headers))
        self._sections = {}
        for name, _, _, address, offset, length in headers:
            if address:
                self._memory[address : address + length] = data[offset : offset + length].ljust(length, b"\0")
                start = headers[names][4] + name
                self._sections[data[start : data.index(0, start)].decode()] = address, length
        for _, kind, _, _, offset, length in headers:
            if kind == _RELOCATIONS:
                for address, _, value in struct.iter_unpack("<QQq", data[offset : offset + length]):
                    struct.pack_into("<q", self._memory, address, value)
        prefix = ".data.rel.ro" if ".data.rel.ro.typelink" in self._sections else ""  # if position-independent
        self._base, self._links = self._sections[prefix or ".rodata"][0], self._sections[f"{prefix}.typelink"]

    def structs(self) -> Iterator[int]:
        start, length = self._links
        for (offset,) in struct.iter_unpack("<i", self._memory[start : start + length]):
            if self.kind(pointer := self._base + offset) == _POINTER and self.kind(self.element(pointer)) == _STRUCT:
                yield self.element(pointer)

    def kind(self, type_: int) -> int:
        return self._memory[type_ + 23] & 0x1F

    def element(self, type_: int) -> int:
        return self._number("Q", type_ + _HEADER + (8 if self.kind(type_) == _MAP else 0))

    def name(self, type_: int) -> str:
        return self._text(self._base + self._number("i", type_ + 40) + 1)[0].rpartition(".")[2]

    def package(self, struct_: int) -> str:
        is_named = self._memory[struct_ + 20] & 1
        return self._text(self._base + self._number("i", struct_ + _HEADER + 32) + 1)[0] if is_named else ""

    def fields(self, struct_: int) -> Iterator[tuple[int, dict[str, str]]]:
        """Each field's type and tags."""
        first, count = struct.unpack_from("<QQ", self._memory, struct_ + _HEADER + 8)
        for name, type_, _ in struct.iter_unpack("<QQQ", self._memory[first : first + 24 * count]):
            has_tags = self._memory[name] & 2
            tags = self._text(self._text(name + 1)[1])[0] if has_tags else ""
            yield type_, dict(re.findall(r'(\w+):"([^"]*)"', tags))

    def _number(self, form: str, address: int) -> int:
        return int(struct.unpack_from(f"<{form}", self._memory, address)[0])

    def _text(self, address: int) -> tuple[str, int]:
        """A string behind a length of one or two bytes, and where it ends."""
        length, start = self._memory[address], address + 1
        if length & 0x80:
            length, start = length & 0x7F | self._memory[start] << 7, start + 1
        return self._memory[start : start + length].decode(), start + length


class Markers:
    """Reads from OpenAPI schemas how server-side apply merges each field."""

    def __init__(self, schemas: dict[str, Any]) -> None:
        self._schemas = schemas
        self._by_type = {"{}/{}.{}".format(*name.split(".")[-3:]): schema for name, schema in schemas.items()}

    def inline(self, type_: str, holder: str) -> None:
        """OpenAPI shows the fields of an embedded struct among its holder's."""
        self._by_type.setdefault(type_, self._by_type.get(holder, {}))

    def words(self, type_: str, field: str) -> list[str]:
        schema = self._by_type.get(type_, {}).get("properties", {}).get(field, {})
        item = self._resolved(schema.get("items", {}))
        if (self._resolved(schema) | schema).get("x-kubernetes-map-type") == "atomic":
            return ["atomic"]
        if schema.get("x-kubernetes-list-type") == "set":
            return ["listKeys="]
        if schema.get("x-kubernetes-list-type") != "map":
            return []
        defaults = {key: item["properties"][key].get("default") for key in schema["x-kubernetes-list-map-keys"]}
        keys = ",".join(key if value is None else f"{key}:{json.dumps(value)}" for key, value in defaults.items())
        return [f"listKeys={keys}", *(["atomic"] if item.get("x-kubernetes-map-type") == "atomic" else [])]

    def _resolved(self, schema: dict[str, Any]) -> dict[str, Any]:
        reference = schema.get("allOf", [schema])[0].get("$ref", "")
        return dict(self._schemas.get(reference.rpartition("/")[2], {}))


def served_schemas() -> dict[str, Any]:
    with TemporaryDirectory() as folder, kube_apiserver(Path(folder) / "upstream") as server:
        pages = [server.get(f"/openapi/v3/{path}") for path in server.get("/openapi/v3")["paths"]]
    return {name: schema for page in pages for name, schema in page["components"].get("schemas", {}).items()}


class Table:
    def __init__(self, binary: GoBinary, markers: Markers) -> None:
        self._binary, self._markers = binary, markers
        self.types: dict[str, list[str]] = {}
        for struct_ in binary.structs():
            name, package = binary.name(struct_), binary.package(struct_)
            if _STABLE_PACKAGE.fullmatch(package) and not name.endswith(("List", "Options")):
                is_kind = any(binary.name(type_) == "TypeMeta" for type_, _ in binary.fields(struct_))
            else:
                is_kind = name == "DeleteOptions" and package == "k8s.io/apimachinery/pkg/apis/meta/v1"
            if is_kind:
                self._spell(struct_, "")

    def _spell(self, type_: int, home: str) -> str:
        """The type's name as seen from the package `home`. Structs join the table on the way."""
        binary, kind = self._binary, self._binary.kind(type_)
        if kind == _STRUCT:
            return self._struct(type_).removeprefix(f"{home}.")
        if kind in _SCALARS:
            return _SCALARS[kind]
        spelled = {_POINTER: "", _SLICE: "[]", _MAP: "{}"}[kind] + self._spell(binary.element(type_), home)
        return "bytes" if spelled == "[]byte" else spelled

    def _struct(self, struct_: int) -> str:
        if (name := self._binary.name(struct_)) in _OWN_ENCODING:
            return name[0].lower() + name[1:]
        package = "/".join(self._binary.package(struct_).split("/")[-2:])
        if (name := f"{package}.{name}") not in self.types:
            rows = self.types[name] = []
            for type_, tags in self._binary.fields(struct_):
                if tags.get("json", "-") != "-":
                    rows.append(self._row(type_, tags, name))
        return name

    def _row(self, type_: int, tags: dict[str, str], holder: str) -> str:
        name, *options = tags["json"].split(",")
        number = tags["protobuf"].split(",")[1] if "protobuf" in tags else "0"
        if not name:
            self._markers.inline(f"{holder.partition('.')[0]}.{self._binary.name(type_)}", holder)
        kind, spelled = self._binary.kind(type_), self._spell(type_, holder.partition(".")[0])
        words = [name or "-", number, spelled]
        if "omitempty" in options and kind not in (_POINTER, _STRUCT):
            words.append("omitempty")
        elif name and "omitzero" not in options and ("omitempty" not in options or kind == _STRUCT):
            is_message = kind == _STRUCT and self._binary.name(type_) not in _OWN_ENCODING
            words.append(f"zero={'{}' if is_message else 'null' if kind == _POINTER else _ZEROS.get(spelled, 'null')}")
        words += [f"{tag}={tags[tag]}" for tag in ("patchStrategy", "patchMergeKey") if tag in tags]
        return " ".join(words + self._markers.words(holder, name))


def main(kubectl: str) -> None:
    types = Table(GoBinary(Path(kubectl).read_bytes()), Markers(served_schemas())).types
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(types[name])}" for name in sorted(types))
    print(f'{{"format": 1, "types": {{\n{lines}\n}}}}')


if __name__ == "__main__":
    main(*sys.argv[1:])
