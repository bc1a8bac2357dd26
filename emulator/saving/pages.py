"""Signs and recognises schedlab's HTML reports.

A report may be saved anywhere, so it carries its own digest instead of having an entry in a folder's record.
"""

from hashlib import sha256
from pathlib import Path

from emulator.saving.record import is_plain_file

_OPENING = b"<!doctype html>\n"
_BRAND = b'<header><span class="brand">schedlab</span>'
_SIGNATURE = b"\n<!-- schedlab sha256:"


def signed(page: str) -> bytes:
    return _signed(page.encode())


def is_own_page(path: Path) -> bool:
    """Return whether schedlab wrote this report, and nobody has changed it.

    A report of an earlier release has no digest, and is recognised by its header and its last lines.
    """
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
