"""How much of a dam's recent residuals will still be there at a later time: kriging on a short window."""

from typing import NamedTuple

import numpy as np

from models.auto.response import Response
from models.record import Floats, Indices
from models.stacks import deeper

_RELEARNING = 3.0
"""The weights' errors are given this many times their posterior variance, because the dam changes too."""
_OFFSET = 1e4
"""The prior variance of a shift common to the window: so large that a lasting one is carried in full."""


class Points(NamedTuple):
    times: Floats
    sizes: Floats
    """Of the noise, relative to the usual."""
    doubts: Floats


def carry(
    response: Response, window: Points, residuals: Floats, target: Points, windows: Indices
) -> tuple[Floats, Floats]:
    """The residual expected at each target, and its standard deviation.

    `windows` says which window each target follows.
    Besides the noise, residuals covary through the errors of the weights, so
    the window corrects the response's slopes as well as its offset.
    """
    times, sizes, doubts = window
    noise, walk = response.noise, response.walk
    back = times[..., -1:] - times
    covariance = noise.covariance(np.abs(back[..., :, None] - back[..., None, :]))
    np.einsum("...ii->...i", covariance)[...] += deeper(noise.white)
    covariance *= sizes[..., :, None] * sizes[..., None, :]
    # All is measured from the newest reading, where the walk is pinned.
    moved = doubts - doubts[..., -1:, :]
    covariance += _RELEARNING * (moved @ moved.mT) + _OFFSET
    covariance += deeper(walk, 2) * np.minimum(back[..., :, None], back[..., None, :])

    when, size, doubt = target
    # A window that every target follows is neither copied nor factored for each.
    single = times.shape[-2] == 1
    its = slice(None) if single else windows
    lead = np.maximum(when - times[..., its, -1], 0)
    doubt = doubt - doubts[..., its, -1, :]
    shared = noise.covariance(lead[..., None] + back[..., its, :]) * sizes[..., its, :] * size[..., None]
    shared += _OFFSET + _RELEARNING * (moved[..., its, :, :] @ doubt[..., None])[..., 0]
    if single:
        weights = np.linalg.solve(covariance[..., 0, :, :], shared.mT).mT
    else:
        weights = np.linalg.solve(covariance[..., its, :, :], shared[..., None])[..., 0]
    own = (
        (noise.white + noise.wander) * size**2
        + walk * lead
        + _RELEARNING * (doubt * doubt).sum(axis=-1)
        + _OFFSET
    )
    variance = np.maximum(own - (weights * shared).sum(axis=-1), noise.white * size**2)
    newest = residuals[..., its, -1]
    carried = newest + (weights * (residuals[..., its, :] - newest[..., None])).sum(axis=-1)
    return carried, response.sigma * np.sqrt(variance)
