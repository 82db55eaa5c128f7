"""Faults of gauges and loggers are told apart from movement, and without a flood."""

import numpy as np

from alerts.levels import Level
from daemon.store.series import all_series
from models.durations import DAY, HOUR, MINUTE
from tests.support.site import LIMITS, LOADS

NOISE = np.random.default_rng(0).normal(0, 0.3, 60).round(3).tolist()


def test_an_overdue_instrument_is_unknown_and_told_once_until_it_returns(site):
    site.configure().history().cycle()
    assert site.wait(2 * DAY) == []
    assert site.wait(2 * DAY) == [("opened", "P1", "yellow")]
    assert (site.last["category"], site.last["rules"]) == ("data", ["overdue"])
    assert str(site.view().level) == "unknown"
    assert site.wait(30 * DAY) == []
    assert site.read(0) == [("resolved", "P1", "normal")]


def test_a_dead_logger_is_one_notice_though_its_gauges_fall_overdue_at_different_polls(site):
    site.configure()
    for number in range(40):
        site.put(
            f"P{number:02}", [site.now - back * HOUR - number * MINUTE for back in range(20)], NOISE[:20]
        )
    site.cycle()
    heard = [notice for _ in range(30) for notice in site.wait(10 * MINUTE)]
    assert heard == [("opened", "scada", "yellow")]
    assert len(site.last["instruments"]) == 40


def test_a_logger_with_loads_and_several_groups_is_still_one_notice(site):
    more = '[[instruments]]\nid = "P2"\ngroup = "toe"\n[loads]\nlevel = "RWL"'
    site.configure('group = "crest"', more, channel='groups = ["toe"]')
    site.history("P1").history("P2").history("RWL").cycle()
    assert site.wait(4 * DAY) == [("opened", "scada", "yellow")]
    assert sorted(site.last["instruments"]) == ["P1", "P2", "RWL"]


def test_a_gauge_that_died_years_before_the_first_day_is_unknown_but_pages_nobody(site):
    site.configure().history()
    assert (site.wait(800 * DAY), str(site.view().level)) == ([], "unknown")


def test_a_gauge_long_dead_does_not_hide_the_next_one_to_die(site):
    site.configure().history("P1").history("P2").cycle()
    assert site.read(*NOISE[:10], name="P2") == [("opened", "P1", "yellow")]
    assert site.wait(4 * DAY) == [("opened", "P2", "yellow")]


def test_closing_an_overdue_incident_keeps_it_closed_but_the_instrument_unknown(site):
    site.configure().history().cycle().wait(4 * DAY)
    site.command("close", 1, "--why", "cable cut")
    assert site.wait(DAY) == [("resolved", "P1", "normal")]
    assert (site.wait(DAY), str(site.view().level)) == ([], "unknown")
    assert site.read(*NOISE[:5]) == []
    assert site.wait(10 * DAY) == [("opened", "P1", "yellow")]


def test_weekends_off_are_not_overdue(site):
    days = [day for day in range(-70, 1) if day % 7 not in (1, 2, 3)]
    site.configure().put("P1", [site.now + day * DAY for day in days], NOISE[: len(days)])
    assert site.cycle().wait(3.9 * DAY) == []
    assert site.wait(2 * DAY) == [("opened", "P1", "yellow")]


def test_a_logger_that_uploads_in_batches_is_soon_no_longer_overdue_between_them(site):
    site.configure().history(values=NOISE, pace=10 * MINUTE).cycle()
    rng, heard = np.random.default_rng(1), []
    for _ in range(6):
        heard.append([notice for _ in range(4) for notice in site.wait(30 * MINUTE)])
        site.history(values=rng.normal(0, 0.3, 12).tolist(), pace=10 * MINUTE).cycle().heard()
    assert heard[2:] == [[]] * 4


def test_a_stuck_gauge_is_a_data_incident_for_as_long_as_it_lasts(site):
    site.configure().history(values=NOISE).cycle()
    assert site.read(*[0.123] * 8) == [("opened", "P1", "yellow")]
    assert (site.last["rules"], str(site.view().level)) == (["stuck"], "unknown")
    site.now += 600 * DAY
    site.history(values=[0.123] * 600)
    assert site.restart().cycle().read(0.123) == []
    assert site.read(0.3) == [("resolved", "P1", "normal")]


def test_a_coarse_gauge_that_often_repeats_is_not_stuck(site):
    site.configure().history(values=np.repeat([0.1, 0.2] * 20, 6).tolist()).cycle()
    assert site.read(*[0.1] * 12) == []


def test_a_spike_within_the_limits_is_a_blue_data_incident(site):
    site.configure(channel='min_level = "blue"').history(values=NOISE).cycle()
    assert site.read(8, 0.1) == [("opened", "P1", "blue")]
    assert (site.last["category"], site.last["rules"]) == ("data", ["spike"])


def test_a_dead_source_is_one_incident_that_speaks_for_its_instruments(site):
    site.configure().history().cycle()
    site.sql("ALTER TABLE readings RENAME TO elsewhere")
    assert site.wait(MINUTE) == []
    assert site.wait(MINUTE) == [("opened", "scada", "yellow")]
    assert (site.wait(10 * DAY), str(site.view().level)) == ([], "unknown")
    site.sql("ALTER TABLE elsewhere RENAME TO readings")
    assert site.read(0.1) == [("resolved", "scada", "normal")]


def test_a_retired_instrument_is_not_missed(site):
    site.configure().history().cycle()
    site.command("declare", "retire", "P1", "--why", "removed")
    assert site.wait(30 * DAY) == []
    site.command("declare", "withdraw", 1, "--why", "wrong gauge")
    assert site.wait(MINUTE) == [("opened", "P1", "yellow")]


def test_scale_offset_and_range_apply_before_the_limits(site):
    site.configure(LIMITS + "\nscale = 0.001\noffset = -5\nrange = [-50, 50]").history(
        values=[5000, 5100]
    ).cycle()
    assert site.read(30_000) == [("opened", "P1", "orange")]
    assert site.last["observed"] == 25


def test_the_resultant_of_a_points_components_is_watched_like_any_instrument(site):
    site.configure('resultant = ["E", "N"]\nlimits = { orange = [-inf, 4.9] }', pattern="G1")
    site.history("E", [500_000.0] * 5).history("N", [4_000_000.0] * 5).cycle()
    assert site.read({"E": 500_003.0}) == []
    site.put("N", [site.now], [4_000_004.0])
    assert site.cycle().heard() == [("opened", "G1", "orange")]
    assert site.last["observed"] == 5


def test_a_resultant_loses_the_reading_that_one_of_its_components_has_lost(site):
    site.configure('resultant = ["E", "N"]\nlimits = { orange = [-inf, 4.9] }', pattern="G1")
    site.history("E", [0.0] * 5).history("N", [0.0] * 5).cycle()
    assert site.read({"E": 30.0, "N": 40.0}) == [("opened", "G1", "orange")]
    site.sql("UPDATE readings SET value = -9999 WHERE value = 30")
    site.cycle()
    assert (site.view("G1").status.observed, site.view("G1").status.level) == (0, Level.NORMAL)


def test_a_retired_load_does_not_have_its_instruments_assessed_at_every_pass(site):
    site.configure(more=LOADS).history().history("RWL").cycle()
    site.command("declare", "retire", "RWL", "--why", "removed")
    site.read({"P1": 0.1, "RWL": 0.1})
    with site.store.read() as connection:
        assert all_series(connection)["RWL"].changed_from is None


def test_heavy_rain_is_one_notice_for_all_the_slope_even_if_its_rows_come_late(site):
    slope = 'structure = "slope"\nslope = { rain = [{ over = "1d", orange = 80 }] }\noverdue = "30d"'
    site.configure(slope, '[loads]\nrainfall = "RAIN"\n[notices]\nremind = {}')
    site.history("P1").history("P2").history("RAIN", [0, 1, 200, 0, 0, 0, 0, 2]).cycle()
    assert site.heard() == []
    assert site.read(95, name="RAIN") == [("opened", "RAIN", "orange")]
    assert (site.last["category"], site.last["instruments"]) == ("structure", ["P1", "P2"])
    assert site.read(0, name="RAIN") == [("resolved", "RAIN", "normal")]
    site.now += 3 * DAY
    assert site.history("RAIN", [120, 0, 0]).cycle().heard()[0] == ("opened", "RAIN", "orange")


def test_rain_that_eases_and_returns_is_told_again_though_its_incident_was_closed(site):
    slope = 'structure = "slope"\nslope = { rain = [{ over = "1d", yellow = 40, orange = 80 }] }'
    site.configure(slope + '\noverdue = "30d"', '[loads]\nrainfall = "RAIN"\n[notices]\nremind = {}')
    site.history().history("RAIN", [0, 1, 0, 2]).cycle().read(95, name="RAIN")
    site.command("close", 1, "--why", "inspected")
    assert site.read(96, 50, name="RAIN") == [("resolved", "P1", "normal")]
    assert site.read(97, name="RAIN") == [("escalated", "P1", "orange")]
