"""Many instruments at once. On one instrument's small arrays, NumPy spends its time on being called.

A *stack* is one object that stands for several of like shape: each array has gained a first axis with a row
for each, and each float has become a column. Code that counts its axes from the end (`values[..., 0]`,
`axis=-1`) therefore serves one instrument and a stack alike, and is written once.
"""

import sys
from collections.abc import Callable, Hashable, Sequence
from dataclasses import fields, is_dataclass
from functools import cache, cached_property
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from models.record import Floats, Series

T = TypeVar("T")
R = TypeVar("R")

UNSTACKED = {"stacked": False}
"""Metadata for a field that may differ in any way. A stack only lists its values: see `members`."""
_MOST_IN_STACK = 128
_MOST_READINGS_IN_STACK = 60_000
"""More would spill out of the processor's cache."""


class Stackable:
    """A dataclass whose methods also work on a stack of its like."""

    @cached_property
    def likeness(self) -> str:
        return sys.intern(repr(_shape(self)))


def likeness(item: object) -> Hashable:
    """Equal for those that can be stacked: all is the same but floats, series and what arrays hold."""
    return item.likeness if isinstance(item, Stackable) else object()


def stacked(items: Sequence[T]) -> T:
    """One alone is left as it is. A shorter series is filled out in front with its first reading."""
    return items[0] if len(items) == 1 else _stack(items, {})


def members(unstacked: T) -> list[T]:
    """The values of an `UNSTACKED` field, whether of a stack or of one alone."""
    return unstacked if isinstance(unstacked, list) else [unstacked]


def in_stacks(
    items: Sequence[T], kind: Callable[[T], tuple[Hashable, int]], work: Callable[[list[T]], Sequence[R]]
) -> list[R]:
    """What `work` makes of each item, when it is given those of one kind together.

    `kind` gives what they must have in common, and about how many readings each brings.
    """
    places: dict[tuple[Hashable, int], list[int]] = {}
    for place, item in enumerate(items):
        places.setdefault(kind(item), []).append(place)
    done: dict[int, R] = {}
    for (_, readings), alike in places.items():
        most = min(_MOST_READINGS_IN_STACK // (readings + 1) + 1, _MOST_IN_STACK)
        for start in range(0, len(alike), most):
            some = alike[start : start + most]
            done.update(zip(some, work([items[place] for place in some]), strict=True))
    return [done[place] for place in range(len(items))]


def right_aligned(rows: Sequence[NDArray[Any]], filling: object = None) -> NDArray[Any]:
    """Rows of any lengths as one array, filled out in front with `filling`, or else each one's first."""
    lengths = [len(row) for row in rows]
    longest = max(lengths)
    if min(lengths) == longest:
        return np.array(rows)
    aligned = np.empty((len(rows), longest), rows[0].dtype)
    aligned[:] = np.array([row[:1] for row in rows]) if filling is None else filling
    for place, row in enumerate(rows):
        aligned[place, longest - len(row) :] = row
    return aligned


def deeper(figures: NDArray[Any] | float, axes: int = 1) -> NDArray[Any]:
    """With more axes at the end. Unlike indexing, this takes a float too, which in a stack is a column."""
    return np.asarray(figures)[(..., *[None] * axes)]


def picked(rows: NDArray[Any], places: NDArray[np.intp]) -> NDArray[Any]:
    """`rows[places]`. In a stack, the last axis but one of `places` says which row. None may be negative."""
    return rows.take(places if rows.ndim == 1 else places + np.arange(0, rows.size, rows.shape[-1])[:, None])


def counted_before(times: Floats, instants: Floats) -> NDArray[np.intp]:
    """`np.searchsorted`. In a stack, the first axis of both says which row."""
    if times.ndim == 1:
        return times.searchsorted(instants)
    return np.array([row.searchsorted(own) for row, own in zip(times, instants, strict=True)])


def interpolated(places: Floats, knots: Floats, values: Floats) -> Floats:
    """`np.interp`. In a stack, the last axis but one of `places` says which row."""
    if knots.ndim == 1:
        return np.asarray(np.interp(places, knots, values))
    each = zip(places.swapaxes(0, -2), knots, values, strict=True)
    return np.array([np.interp(*row) for row in each]).swapaxes(0, -2)


def _shape(part: Any) -> object:
    if isinstance(part, np.ndarray):
        return part.shape
    if isinstance(part, float | Series):
        return ""
    if own := _fields(part.__class__):
        return type(part).__name__, [_shape(getattr(part, name)) for name, is_stacked in own if is_stacked]
    return part


def _stack(parts: Sequence[Any], made: dict[tuple[int, ...], Any]) -> Any:
    first = parts[0]
    if isinstance(first, np.ndarray):
        return np.array(parts)
    if isinstance(first, float):
        return np.array(parts)[:, None]
    if isinstance(first, Series):
        return Series(right_aligned([p.times for p in parts]), right_aligned([p.values for p in parts]))
    if not (own := _fields(first.__class__)):
        return first
    # A model may hold one part in several places.
    if (key := tuple(map(id, parts))) not in made:
        columns = {name: list(map(attrgetter(name), parts)) for name, _ in own}
        columns |= {name: _stack(columns[name], made) for name, is_stacked in own if is_stacked}
        made[key] = type(first)(**columns)
    return made[key]


@cache
def _fields(kind: type) -> list[tuple[str, bool]]:
    own = fields(kind) if is_dataclass(kind) else ()
    return [(field.name, field.metadata != UNSTACKED) for field in own if field.init]
