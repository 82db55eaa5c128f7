from contextlib import suppress
from dataclasses import dataclass
from itertools import product

import numpy as np
import pytest

from models.record import Series
from models.storage import UnreadableModelError, load, save, storable


@storable("test.sample")
@dataclass(frozen=True)
class Sample:
    parts: dict
    series: Series


SAMPLE = Sample({"array": (1, [2.5, None]), "class": "text"}, Series(np.arange(3.0), np.ones(3)))


def test_a_model_comes_back_as_it_was():
    back = load(save(SAMPLE))
    assert back.parts == SAMPLE.parts
    assert back.series.times.tolist() == [0, 1, 2]


def test_a_part_held_twice_comes_back_as_one():
    back = load(save([Series(), SAMPLE, SAMPLE.series]))
    assert back[2] is back[1].series


def test_a_changed_byte_in_an_array_is_noticed():
    with pytest.raises(UnreadableModelError):
        load(save(SAMPLE).replace(np.ones(3).tobytes(), np.zeros(3).tobytes()))


def test_a_model_cut_short_anywhere_is_refused():
    data = save(SAMPLE)
    for length in range(0, len(data), 37):
        with pytest.raises(UnreadableModelError):
            load(data[:length])


def test_python_objects_are_never_stored():
    with pytest.raises(ValueError, match="Python objects"):
        save(np.array([object()]))


def test_no_changed_bit_gives_another_error_or_another_model():
    data = save(SAMPLE)
    for place, bit in product(range(len(data)), range(8)):
        damaged = bytearray(data)
        damaged[place] ^= 1 << bit
        with suppress(UnreadableModelError):
            assert save(load(bytes(damaged))) == data
