"""Searches for the lowest cost in the box [-1, 1] on every axis."""

from collections.abc import Callable

import numpy as np

from models.published.searches.course import Course
from models.published.searches.evolution import cuckoo, differential_evolution, genetic
from models.published.searches.swarms import appso, gwo, igwo, pso

SEARCHES: dict[str, Callable[[Course, np.random.Generator], None]] = {
    "pso": pso,
    "appso": appso,
    "gwo": gwo,
    "igwo": igwo,
    "cs": cuckoo,
    "de": differential_evolution,
    "ga": genetic,
}
