import tracemalloc

import numpy as np
import pytest
from sqlalchemy import text

from alerts.levels import Level
from daemon.store import readings as module
from models.durations import DAY, HOUR, YEAR
from tests.support.site import LOADS, simulated_dam
from tests.support.trained import LEARNED_TO, history_at, trained_dam


def test_a_period_is_judged_as_in_the_whole_record_and_as_the_daemon_judged_it(site):
    trained_dam(site, drift=40)
    with site.store.write() as connection:
        connection.execute(text("DELETE FROM breaches"))
    whole, start, end = history_at(site), LEARNED_TO + 20 * DAY, LEARNED_TO + 70 * DAY
    part, inside = (
        history_at(site, start, end),
        (start <= whole.readings.times) & (whole.readings.times < end),
    )

    assert part.readings.times.tolist() == whole.readings.times[inside].tolist()
    assert part.levels.tolist() == whole.levels[inside].tolist()
    assert part.levels.max() > Level.NORMAL
    assert part.measures["residual"] == pytest.approx(whole.measures["residual"][inside])
    assert sum(part.parts.values()) == pytest.approx(part.expected.predicted)
    assert all(start <= load.times[0] and load.times[-1] < end for load in part.loads.values())
    assert set(part.loads) == {"level", "temperature"}
    status = site.view().status
    assert whole.levels[-1] == status.level
    assert whole.expected.predicted[-1] == pytest.approx(status.expected)
    assert whole.forecast.predicted.tolist() == [row[1] for row in status.forecast] != []
    assert not len(part.forecast_times)


def test_without_a_model_the_limits_still_give_levels(site):
    site.configure().history(values=(0, 15, 0.1, -9999, 35)).cycle()
    history = history_at(site)
    assert history.levels.tolist()[-3:] == [Level.YELLOW, Level.NORMAL, Level.RED]
    assert np.isnan(history.expected.predicted).all()
    assert history.parts == {}
    assert not len(history_at(site, site.now + DAY).readings)


@pytest.mark.parametrize("harm", ["unreadable", "rescaled"])
def test_a_reference_that_cannot_be_used_is_named_and_nothing_shows_as_normal(site, harm):
    keys = "limits = { red = [-900, 900] }"
    trained_dam(site, keys=keys, days=0)
    if harm == "unreadable":
        with site.store.write() as connection:
            connection.execute(text("UPDATE models SET data = x'00'"))
    else:
        site.config_path.write_text(site.config_path.read_text().replace(keys, f"{keys}\nscale = 2"))
        site.restart()
    history = history_at(site, LEARNED_TO - 30 * DAY)
    assert history.problem
    assert set(history.levels.tolist()) == {Level.UNKNOWN}


def test_a_period_reads_no_more_rows_for_a_longer_history(site, monkeypatch):
    site.configure()
    site.history("P1", np.sin(np.arange(500)).tolist()).history(
        "P2", np.sin(np.arange(5000)).tolist()
    ).cycle()
    fetch, counts = module.fetch_many, []

    def counting(*query):
        counts[-1] += len(rows := fetch(*query))
        return rows

    monkeypatch.setattr(module, "fetch_many", counting)
    for name in ("P1", "P2"):
        counts.append(0)
        assert len(history_at(site, site.now - 200 * DAY, site.now - 190 * DAY, name=name).readings) == 10
    assert counts[0] == counts[1] < 200


def test_a_long_period_takes_under_two_kilobytes_a_reading(site):
    series = simulated_dam(years=1.5, pace=HOUR)
    site.configure('model = "last-value"', LOADS).play(
        series, site.now + 1.4 * YEAR, every=2 * YEAR, train=True
    )
    tracemalloc.start()
    predicted = history_at(site).expected.predicted
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.isfinite(predicted).mean() > 0.9
    assert peak < 2000 * len(predicted)
