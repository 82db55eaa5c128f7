"""A one-sided wavelet split: each part at a reading uses that reading and earlier ones only."""

import numpy as np

from models.record import Floats

LEVELS = 3
PARTS = ("a3", "d3", "d2", "d1")
LONGEST = 6
"""The order of the paper's Daubechies wavelet, db6. Order 1 is Haar's."""


def order_for(count: int) -> int:
    """The longest filter that uses up no more than a third of the readings."""
    return next((n for n in range(LONGEST, 1, -1) if (2 * n - 1) * (2**LEVELS - 1) <= count / 3), 1)


def filters(order: int) -> Floats:
    """Shape (parts, taps), the newest reading's tap first. The parts add up to the reading exactly.

    Each level smooths the one before with the scaling filter, its taps spread twice as wide (a trous).
    A detail is what that smoothing took away.
    """
    import pywt

    scaling = np.array(pywt.Wavelet(f"db{order}").rec_lo) / np.sqrt(2)
    smooths = np.zeros((LEVELS + 1, (len(scaling) - 1) * (2**LEVELS - 1) + 1))
    smooths[0, 0] = 1
    for level in range(LEVELS):
        spread = np.kron(scaling, np.eye(2**level)[0])
        smooths[level + 1] = np.convolve(smooths[level], spread)[: smooths.shape[1]]
    return np.vstack([smooths[-1], (smooths[:-1] - smooths[1:])[::-1]])


def split(values: Floats, order: int) -> dict[str, Floats]:
    """The first reading stands in for those before the record."""
    bank = filters(order)
    padded = np.pad(values, (bank.shape[1] - 1, 0), mode="edge")
    return {name: np.convolve(padded, taps, "valid") for name, taps in zip(PARTS, bank, strict=True)}
