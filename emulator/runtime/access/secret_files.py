"""Files that only their owner may read."""

import os
import secrets
import tempfile
from pathlib import Path

from apiserver.model.run_errors import RunError


def write_secret(path: Path, text: str) -> Path:
    """Write the file atomically, with mode 0600 from its first byte, and return its path."""
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
        with os.fdopen(descriptor, "w") as file:
            file.write(text)
        return Path(draft).replace(path)
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror}") from None


def token_in(path: Path) -> str:
    """Return the token in this file. If the file is missing or empty, write a new token to it first."""
    try:
        token = path.read_text().strip()
    except FileNotFoundError:
        token = ""
    except (OSError, UnicodeDecodeError) as error:
        raise RunError(f"cannot read the token in {path}: {getattr(error, 'strerror', 'it is not text')}") from None
    if not token:
        write_secret(path, token := secrets.token_hex(32))
    return token
