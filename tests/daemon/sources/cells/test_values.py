from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from daemon.sources.cells import parse_values


def parse(cell, **options):
    values, faults = parse_values(pd.Series([cell]), **options)
    return faults[0] if np.isnan(values[0]) else values[0]


@pytest.mark.parametrize(
    "cell", [-1234.5, Decimal("-1234.50"), " -1.2345e3 ", "−1,234.5", "-1 234.5", "-1'234.5"]
)
def test_numbers_are_read_whatever_their_type(cell):
    assert parse(cell) == -1234.5


@pytest.mark.parametrize("cell", ["1234,5", "1.234,5", "1\u00a0234,5", 1234.5, Decimal("1234.5")])
def test_a_decimal_comma_applies_to_text_only(cell):
    assert parse(cell, decimal=",") == 1234.5


@pytest.mark.parametrize("cell", ["ERR", "NAN", "inf", "1_000", "1,5", "1,234", "12.5²", "1 2"])
def test_other_text_is_a_fault_that_quotes_it(cell):
    assert parse(cell) == f"text {cell!r}"


def test_null_and_infinity_are_faults():
    assert [parse(cell) for cell in (None, " ", np.nan, np.inf)] == ["no value"] * 3 + ["infinite"]


def test_a_lone_separator_counts_thousands_only_when_vouched_for():
    assert parse("1.234", decimal=",") == "text '1.234'"
    assert parse("1.234", decimal=",", grouped=True) == 1234


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_no_digit_is_lost(number):
    assert parse(repr(number)) == number
