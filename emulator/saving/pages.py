"""A report may be saved anywhere, so it carries its own digest in place of an entry in a record."""

from hashlib import sha256
from pathlib import Path

from emulator.saving.record import is_plain_file

_OPENING = b"<!doctype html>\n"
_BRAND = b'<header><span class="brand">schedlab</span>'
_SIGNATURE = b"\n<!-- schedlab sha256:"


def signed(page: str) -> bytes:
    return _signed(page.encode())


def is_own_page(path: Path) -> bool:
    """A report of an earlier release has no digest, and is known by its frame."""
    if not is_plain_file(path):
        return False
    with path.open("rb") as file:
        if file.read(len(_OPENING)) != _OPENING:
            return False
        data = _OPENING + file.read()
    page, has_signature, _ = data.rpartition(_SIGNATURE)
    if has_signature:
        return data == _signed(page)
    return _BRAND in data and data.endswith(b"</script>\n</body>\n</html>")


def _signed(page: bytes) -> bytes:
    return page + _SIGNATURE + sha256(page).hexdigest().encode() + b" -->\n"
