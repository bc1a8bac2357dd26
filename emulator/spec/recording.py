"""The lines of a recording, which `schedlab record` writes and `replay` reads. Each is one line of JSON."""

from typing import Literal

from msgspec import Struct, field

from apiserver.model.objects import Obj

FORMAT = 1


class Header(Struct, kw_only=True, rename="camel"):
    """The first line."""

    api_version: Literal["schedlab/v1"] = "schedlab/v1"
    kind: Literal["Recording"] = "Recording"
    format: int = FORMAT
    start: str  # RFC 3339, with microseconds
    anonymized: bool = False
    unread: dict[str, str] = field(default_factory=dict)  # why each of these resources could not be read


class Timed(Struct, kw_only=True, rename="camel", tag_field="type", tag=str.upper):
    """Any line after the header."""

    t: float = 0  # seconds from the header's start until the line's news was received


class Listed(Timed, kw_only=True):
    """An object of the first listing."""

    object: Obj


class Synced(Timed):
    """The first listing is complete."""


class Changed(Timed, kw_only=True):
    """A watch event, with the whole object."""

    by: str = ""  # the manager of the object's newest managedFields entry
    object: Obj


class Added(Changed):
    pass


class Modified(Changed):
    pass


class Deleted(Changed):
    pass


class Ran(Timed, kw_only=True):
    """A pod ended by itself."""

    pod: str  # its UID
    seconds: float  # from its start to its end
    exit_code: int


class Gap(Timed, kw_only=True):
    """A watch expired. The differences that a new listing showed come next."""

    resource: str


class End(Timed):
    """The last line of a recording that was not cut short."""


Line = Listed | Synced | Added | Modified | Deleted | Ran | Gap | End
