import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from daemon.plots.thinning import thin


@given(st.lists(st.floats(-1e6, 1e6) | st.just(np.nan), min_size=1, max_size=300), st.integers(4, 60))
def test_thinning_keeps_the_ends_and_the_extremes_within_its_count(values, most):
    values = np.array(values)
    kept = thin(values, most)
    assert len(kept) <= most
    assert (np.diff(kept) > 0).all()
    assert (kept[0], kept[-1]) == (0, len(values) - 1)
    if np.isfinite(values).any():
        assert (np.nanmin(values[kept]), np.nanmax(values[kept])) == (np.nanmin(values), np.nanmax(values))


def test_thinning_keeps_every_lone_spike_and_a_long_gap():
    values, spikes = np.zeros(100_000), np.arange(777, 60_000, 5003)
    values[spikes], values[70_000:80_000] = np.resize([3, -2, 1], len(spikes)), np.nan
    kept = thin(values, 500)
    assert set(spikes) <= set(kept)
    assert np.isnan(values[kept]).any()
