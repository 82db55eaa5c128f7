"""Fitted models as data: arrays and versioned JSON in one NumPy archive, never pickle."""

import dataclasses
import io
import json
import zipfile
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T", bound=type)

_CLASSES: dict[str, type] = {}
_TAGS: dict[type, str] = {}


class UnreadableModelError(Exception):
    """The bytes are damaged, or of a version that this release does not read."""


def storable(name: str, version: int = 1) -> Callable[[T], T]:
    """Let a dataclass be saved. Raise `version` whenever its fields or their meaning change.

    Fields may hold numbers, text, None, arrays, lists, tuples, dicts with text keys and other storables.
    """

    def register(cls: T) -> T:
        _TAGS[cls] = f"{name}/{version}"
        _CLASSES[_TAGS[cls]] = cls
        return cls

    return register


def save(model: object) -> bytes:
    arrays: dict[str, Any] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            name = f"a{len(arrays)}"
            arrays[name] = value
            return {"array": name}
        if isinstance(value, np.generic):
            return value.item()
        if dataclasses.is_dataclass(value):
            fields = {f.name: encode(getattr(value, f.name)) for f in dataclasses.fields(value) if f.init}
            return {"class": _TAGS[type(value)], "fields": fields}
        if isinstance(value, dict):
            return {"dict": {key: encode(item) for key, item in value.items()}}
        if isinstance(value, tuple):
            return {"tuple": [encode(item) for item in value]}
        return [encode(item) for item in value] if isinstance(value, list) else value

    layout = np.frombuffer(json.dumps(encode(model)).encode(), dtype=np.uint8)
    archive = io.BytesIO()
    np.savez(archive, allow_pickle=False, layout=layout, **arrays)
    return archive.getvalue()


def load(data: bytes) -> Any:
    """The inverse of `save`. The modules that define the saved classes must have been imported."""

    def decode(value: Any) -> Any:
        match value:
            case {"array": name}:
                return arrays[name]
            case {"class": tag, "fields": fields}:
                return _CLASSES[tag](**{key: decode(item) for key, item in fields.items()})
            case {"dict": items}:
                return {key: decode(item) for key, item in items.items()}
            case {"tuple": items}:
                return tuple(decode(item) for item in items)
            case list():
                return [decode(item) for item in value]
        return value

    try:
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            return decode(json.loads(arrays["layout"].tobytes()))
    except (zipfile.BadZipFile, EOFError, OSError, KeyError, TypeError, ValueError) as error:
        raise UnreadableModelError(f"the stored model is damaged or too old ({error!r})") from error
