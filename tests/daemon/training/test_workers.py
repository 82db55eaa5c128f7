import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from daemon.config.schema import Training
from daemon.training.workers import Workers
from models.durations import HOUR
from tests.support.process import wait_until
from tests.support.site import LIMITS, QUICK_MODELS
from tests.support.stalling import Stalling


@pytest.mark.parametrize(
    ("timeout", "cause"), [("3s", "took longer than training.timeout"), ("10m", "its worker failed")]
)
def test_a_hung_or_killed_fit_costs_only_itself_is_reported_and_heals(site, timeout, cause):
    site.workers = Stalling(Workers(Training(workers=1, timeout=timeout)), site.folder / "stalled")
    site.configure(f"{LIMITS}\n{QUICK_MODELS}", more=f'[training]\ntimeout = "{timeout}"')
    values = np.random.default_rng(0).normal(size=100).tolist()
    site.history("P1", values).history("P2", values).cycle()

    with ThreadPoolExecutor(1) as pool:
        training = pool.submit(site.monitor.train)
        stalled = wait_until(site.workers.stalled_process)
        if timeout == "10m":
            assert site.read({"P2": 25}, pace=HOUR) == [("opened", "P2", "orange")]
            os.kill(stalled, signal.SIGKILL)
        training.result()
    assert site.cycle().heard() == [("opened", "P1", "yellow")]
    assert cause in site.last["reasons"][0]["text"]
    assert (list(site.view("P1").models), list(site.view("P2").models)) == ([], ["forecaster"])
    with pytest.raises(ProcessLookupError):
        os.kill(stalled, 0)

    site.now += HOUR
    assert site.cycle(train=True).heard() == [("resolved", "P1", "normal")]
    assert list(site.view("P1").models) == ["forecaster"]
