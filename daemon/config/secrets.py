"""Secrets come from the environment or a file, and are kept out of the log."""

import os
import re
from pathlib import Path

_REFERENCE = re.compile(r"\$(\$?)\{([^}]*)\}")
_SHORTEST_SECRET = 6  # masking a shorter text would garble the log, and point to the secret besides
_seen: set[str] = set()


def expand(text: str, folder: Path) -> str:
    """Fill in `${NAME}` and `${file:PATH}`; `$${...}` stands for itself."""

    def fill(match: re.Match[str]) -> str:
        escaped, name = match.groups()
        if escaped:
            return match[0][1:]
        if name.startswith("file:"):
            path = folder / os.path.expandvars(name.removeprefix("file:"))
            try:
                value = path.read_text(encoding="utf-8-sig").rstrip("\r\n")
            except (OSError, UnicodeError) as error:
                raise ValueError(f"cannot read {path}: {getattr(error, 'strerror', 'not UTF-8')}") from None
        elif name in os.environ:
            value = os.environ[name]
        else:
            raise ValueError(f"the environment variable {name} is not set")
        remember(value)
        return value

    return _REFERENCE.sub(fill, text)


def remember(secret: str) -> None:
    if len(secret) >= _SHORTEST_SECRET:
        _seen.add(secret)


def mask(text: str) -> str:
    for secret in sorted(_seen, key=len, reverse=True):
        text = text.replace(secret, "***")
    return text
