"""Fitted models as data: versioned JSON and the bytes of its arrays in one zip archive, never pickle."""

import dataclasses
import io
import json
import math
import sys
import zipfile
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T", bound=type)

_CLASSES: dict[str, type] = {}
_TAGS: dict[type, str] = {}
_LAYOUT, _ARRAYS = "layout.json", "arrays"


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
    """The arrays lie end to end in one file: a file for each takes ten times as long to load."""
    arrays = bytearray()
    numbers: dict[int, int] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            if value.dtype.hasobject:
                raise ValueError("an array of Python objects cannot be stored")
            start = len(arrays)
            arrays.extend(value.tobytes())
            return {"array": [value.shape, value.dtype.str, start]}
        if isinstance(value, np.generic):
            return value.item()
        if dataclasses.is_dataclass(value):
            if id(value) in numbers:
                return {"again": numbers[id(value)]}
            fields = [[f.name, encode(getattr(value, f.name))] for f in dataclasses.fields(value) if f.init]
            numbers[id(value)] = len(numbers)
            return {"class": [_TAGS[type(value)], fields]}
        if isinstance(value, dict):
            return {"dict": [[key, encode(item)] for key, item in value.items()]}
        if isinstance(value, tuple):
            return {"tuple": [encode(item) for item in value]}
        return [encode(item) for item in value] if isinstance(value, list) else value

    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        # A bare ZipInfo has a fixed date, so the same model gives the same bytes.
        archive.writestr(zipfile.ZipInfo(_LAYOUT), json.dumps(encode(model), separators=(",", ":")))
        archive.writestr(zipfile.ZipInfo(_ARRAYS), arrays)
    return data.getvalue()


def load(data: bytes) -> Any:
    """The inverse of `save`. The modules that define the saved classes must have been imported."""
    made: list[object] = []

    def decode(node: dict[str, Any]) -> Any:
        ((kind, content),) = node.items()
        if kind == "array":
            shape, dtype, start = content
            return np.frombuffer(arrays, dtype, math.prod(shape), start).reshape(shape).copy()
        if kind == "class":
            made.append(_CLASSES[content[0]](**dict(content[1])))
            return made[-1]
        if kind == "again":
            return made[content]
        if kind == "dict":
            return {sys.intern(key): item for key, item in content}
        return tuple(content)

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            arrays = archive.read(_ARRAYS)
            return json.loads(archive.read(_LAYOUT), object_hook=decode)
    except Exception as error:  # a damaged header can make zipfile raise nearly anything
        raise UnreadableModelError(f"the stored model is damaged or too old ({error!r})") from error
