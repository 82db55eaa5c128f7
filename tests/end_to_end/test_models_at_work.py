"""Training, references and the rules that need them, on a simulated dam."""

import os

import numpy as np
import pytest

from alerts.replay import replay
from daemon.cycle.records import stored_record
from daemon.errors import UserError
from daemon.store.models import find_models
from daemon.store.series import current_roster
from models import simulator
from models.catalogue import model_for
from models.durations import DAY, HOUR, YEAR
from models.record import Series
from tests.support.site import LIMITS, LOADS, QUICK_MODELS, simulated_dam

FIRST_DAY = simulator.START + 1400 * DAY + 6 * HOUR
CALM = LOADS + "\n[notices]\nremind = {}"


def begin(site, series, instrument=QUICK_MODELS, more=CALM):
    site.configure(instrument, more)
    site.now -= DAY
    assert site.play(series, FIRST_DAY, every=10 * YEAR, train=True) == []


def models(site, **equal):
    with site.store.read() as connection:
        return find_models(connection, **equal)


def rules_heard(site):
    return {rule for notice in site.notices for rule in notice["data"]["rules"]}


def test_a_sound_dam_is_normal_and_its_models_survive_a_restart(site):
    series = simulated_dam()
    begin(site, series)
    assert site.restart().play(series, FIRST_DAY + 5 * DAY, train=True) == []
    view = site.view()
    assert str(view.level) == "normal"
    assert view.status.lower < view.status.expected < view.status.upper
    assert view.status.forecast[-1][0] == 28 * DAY
    assert len(models(site)) == 2


def test_too_little_history_is_said_and_the_limits_still_work(site):
    site.configure().history().cycle(train=True)
    assert "20 of the 48 readings" in site.command("status")
    assert site.read(25) == [("opened", "P1", "orange")]


def test_a_dam_reference_waits_for_every_season(site):
    site.configure(LIMITS + "\n" + QUICK_MODELS).history(values=np.sin(np.arange(100)).tolist()).cycle(
        train=True
    )
    assert [model.role for model in models(site)] == ["forecaster"]
    assert "99 days of the 360 days" in site.view().remark


def test_a_step_within_the_limits_is_caught_with_observed_against_expected(site):
    series = simulated_dam()
    series["P1"] = simulator.with_step(series["P1"], FIRST_DAY + 5 * DAY, 5)
    begin(site, series)
    assert site.play(series, FIRST_DAY + 12 * DAY)[0][:2] == ("opened", "P1")
    assert site.last["observed"] - site.last["expected"] == pytest.approx(5, abs=1.5)
    (reference,) = models(site, role="reference")
    assert f"The reference was model {reference.id} (hstt)" in site.command("explain", site.last["incident"])


def test_the_daemon_and_replay_give_each_reading_the_same_level(site):
    series = simulated_dam()
    series["P1"] = simulator.with_drift(series["P1"], FIRST_DAY, 60)
    begin(site, series)
    live = {}
    for _ in range(50):
        site.play(series, site.now + DAY)
        live[site.view().status.time] = site.view().status.level
    with site.store.read() as connection:
        instrument = current_roster(connection, site.config).instrument("P1")
        record = stored_record(connection, instrument)
    assessment, _ = replay(record, FIRST_DAY, instrument, model_for("hstt"), model_for("last-value"))
    assert assessment.levels[-50:].tolist() == list(live.values())
    assert len(set(live.values())) > 2


def test_a_residual_waits_for_its_loads_and_is_assessed_when_they_come(site):
    series = simulated_dam()
    series["P1"] = simulator.with_step(series["P1"], FIRST_DAY, 8)
    begin(site, series)
    heard = site.play({"P1": series["P1"]}, FIRST_DAY + 6 * DAY)
    assert (rules_heard(site), heard) == ({"missing_load"}, [("opened", "scada", "yellow")])
    assert str(site.view().level) == "unknown"
    for name in ("RWL", "AIR"):
        late = series[name].since(FIRST_DAY).through(site.now)
        site.put(name, late.times.tolist(), late.values.tolist())
    assert sorted(site.cycle().heard()) == [("opened", "P1", "orange"), ("resolved", "scada", "normal")]


def test_a_missing_load_does_not_clear_a_residual_alarm(site):
    series = simulated_dam()
    series["P1"] = simulator.with_step(
        simulator.with_step(series["P1"], FIRST_DAY, 8), FIRST_DAY + 9 * DAY, -8
    )
    begin(site, series)
    site.play(series, FIRST_DAY + 8 * DAY)
    site.play({"P1": series["P1"]}, FIRST_DAY + 30 * DAY)
    assert rules_heard(site) == {"missing_load"}
    assert str(site.view().level) == "orange"


def test_a_faulty_load_that_shifts_them_all_is_named_and_raises_nothing_further(site):
    series = simulated_dam(["P1", "P2", "P3"])
    series["RWL"] = simulator.with_step(series["RWL"], FIRST_DAY + 2 * DAY, 6)
    begin(site, series, QUICK_MODELS + '\ngroup = "crest"')
    site.play(series, FIRST_DAY + 12 * DAY)
    assert "suspect_load" in rules_heard(site)
    assert {each["data"]["cause"] for each in site.notices if each["data"]["instrument"] == "crest"} == {
        "load"
    }


def test_a_declared_rezeroing_takes_the_step_out_and_ends_its_incident(site):
    series = simulated_dam()
    series["P1"] = simulator.with_step(series["P1"], FIRST_DAY + DAY, -12)
    begin(site, series)
    site.play(series, FIRST_DAY + 10 * DAY)
    said = site.command("declare", "rezero", "P1", "--at", "2018-11-02 06:00", "--why", "reset at service")
    assert float(said.split("step of ")[1].rstrip(".\n")) == pytest.approx(-12, abs=0.7)
    assert site.play(series, FIRST_DAY + 20 * DAY)[-1] == ("resolved", "P1", "normal")


def test_a_new_scale_refits_the_reference_on_its_period_with_no_false_alarm_between(site):
    series = simulated_dam()
    begin(site, series)
    site.configure(QUICK_MODELS + "\nscale = 10", CALM)
    assert site.play(series, FIRST_DAY + 6 * DAY) == []
    assert str(site.view().level) == "unknown"
    assert site.cycle(train=True).heard() == []
    old, new = models(site, role="reference")
    assert (old.standing, new.learned_to, str(site.view().level)) == ("retired", old.learned_to, "normal")


def test_a_reference_is_proposed_compared_accepted_and_rolled_back_on_the_record(site):
    series = simulated_dam(years=6)
    series["P1"] = simulator.with_step(series["P1"], FIRST_DAY + DAY, 5)
    begin(site, series)
    site.play(series, FIRST_DAY + 500 * DAY, every=250 * DAY, train=True)
    assert [model.standing for model in models(site, role="reference")] == ["in force", "proposed"]
    compared = site.command("reference", "propose", "P1", "--from", "2018-11-05")
    assert compared.split("level now")[1].split()[:2] == ["orange", "normal"]
    assert str(site.cycle().view().level) == "orange"
    site.command("reference", "accept", "P1", "--who", "chief engineer", "--why", "grouting explains it")
    site.play(series, site.now + 4 * DAY)
    assert str(site.view().level) == "normal"
    site.command("reference", "rollback", "P1", "--why", "it does not")
    assert site.cycle().heard() == [("opened", "P1", "orange")]
    assert "accepted by chief engineer: grouting explains it" in site.command("reference", "show", "P1")
    with pytest.raises(UserError, match="no earlier reference"):
        site.command("reference", "rollback", "P1", "--why", "again")


def test_a_proposal_can_be_judged_while_the_reference_in_force_cannot_be_used(site):
    begin(site, simulated_dam())
    site.configure(QUICK_MODELS + "\nscale = 1000", CALM)
    assert "another scale" in site.command("reference", "propose", "P1")
    with site.store.write() as connection:
        connection.exec_driver_sql("UPDATE models SET data = NULL WHERE standing = 'in force'")
    shown = site.command("reference", "compare", "P1")
    assert ("damaged" in shown, "unknown" in shown, "normal" in shown) == (True, True, True)

    site.command("reference", "accept", "P1", "--why", os.fsdecode("换算".encode("gbk") + b"\xff"))
    assert "accepted by" in site.command("reference", "show", "P1")
    site.command("declare", "exclude", "P1", "--from", "2000-01-01", "--to", "2030-01-01", "--why", "unsound")
    for verb in ("compare", "propose"):
        with pytest.raises(UserError, match="no readings"):
            site.command("reference", verb, "P1")


def test_a_reference_that_lacked_a_load_is_fitted_again_once_its_history_arrives(site):
    series = simulated_dam()
    begin(site, {"P1": series["P1"], "AIR": series["AIR"], "RWL": series["RWL"].since(FIRST_DAY - 9 * DAY)})
    older = series["RWL"].before(FIRST_DAY - 9 * DAY)
    for references, part in enumerate([older[:400], older[400:]], 1):
        site.put("RWL", part.times.tolist(), part.values.tolist())
        site.now += HOUR  # the next sweep finds them
        assert site.cycle(train=True).cycle(train=True).heard() == []
        assert len(models(site, role="reference")) == references
    first, second = models(site, role="reference")
    assert [each.summary["loads"] for each in (first, second)] == [["temperature"], ["level", "temperature"]]
    assert (second.standing, second.learned_to) == ("in force", first.learned_to)


def test_a_dam_that_is_already_drifting_shows_until_a_person_accepts_it(site):
    series = simulated_dam(creep=3)
    site.configure(QUICK_MODELS, CALM).play(series, FIRST_DAY, every=10 * YEAR, train=True)
    assert [incident.rules for incident in site.incidents() if incident.topic == "condition"] == [
        ["first_day"]
    ]
    site.command("reference", "accept", "P1", "--why", "known swelling")
    assert not any("first_day" in incident.rules for incident in site.cycle().incidents())


def test_a_retrained_forecaster_takes_over_only_if_no_worse_on_unseen_readings(site):
    series = simulated_dam()
    begin(site, series, 'reference = "hstt"\nmodel = "hstt"')
    site.play(series, FIRST_DAY + 150 * DAY, every=15 * DAY, train=True)
    challengers = models(site, role="forecaster")[1:]
    assert {model.standing == "declined" for model in challengers} == {True, False}
    for model in challengers:
        trial = model.summary["trial"]
        assert (model.standing == "declined") == (trial["rmse"] > trial["incumbent_rmse"])


def test_the_last_good_forecaster_stays_when_a_fit_fails(site, monkeypatch):
    series = simulated_dam()
    begin(site, series)
    monkeypatch.setattr("tests.support.site.fit", lambda task: 1 / 0)
    site.play(series, FIRST_DAY + 20 * DAY, every=20 * DAY, train=True)
    assert [incident.rules for incident in site.cycle().incidents()] == [["failed_model"]]
    assert site.view().status.forecast
    monkeypatch.undo()
    site.play(series, site.now + DAY, train=True)
    assert site.incidents() == []


def test_a_forecast_that_crosses_a_limit_warns_before_the_reading_does(site):
    times = simulator.START + np.arange(1460) * DAY
    creeping = Series(times, 0.5 * np.arange(1460) + np.random.default_rng(0).normal(0, 0.2, 1460))
    begin(site, {"P1": creeping}, 'structure = "slope"\nlimits = { red = [-inf, 720] }', "")
    assert site.play({"P1": creeping}, FIRST_DAY + 10 * DAY) == []
    assert site.play({"P1": creeping}, FIRST_DAY + 16 * DAY)[0] == ("opened", "P1", "orange")
    assert rules_heard(site) == {"forecast"}


def test_an_accelerating_slope_that_loses_its_gauge_rises_a_level(site):
    steady = simulator.slope_gauge(simulator.weather(4), gaps=0).record.readings
    series = {"P1": simulator.with_failure(steady, FIRST_DAY, FIRST_DAY + 50 * DAY, scale=100)}
    begin(site, series, 'structure = "slope"\nmodel = "last-value"', "[notices]\nremind = {}")
    site.play(series, FIRST_DAY + 25 * DAY)
    (before,) = site.incidents()
    assert "acceleration" in before.rules
    assert ("escalated", "P1", str(type(before.level)(before.level + 1))) in site.wait(5 * DAY)


def test_a_slopes_early_reference_grows_with_its_quiet_history(site):
    series = {"P1": simulator.slope_gauge(simulator.weather(1), gaps=0).record.readings}
    site.configure('structure = "slope"\nmodel = "last-value"')
    site.play(series, simulator.START + 130 * DAY, every=26 * DAY, train=True)
    assert [round((m.learned_to - m.learned_from) / DAY / 26) for m in models(site, role="reference")][
        :2
    ] in ([1, 2], [1, 3])


def test_a_step_shortly_before_the_first_day_is_shown_and_not_learned(site):
    series = simulated_dam()
    series["P1"] = simulator.with_step(series["P1"], FIRST_DAY - 15 * DAY, 4)
    site.configure('model = "last-value"', CALM)
    assert site.play(series, FIRST_DAY, every=10 * YEAR, train=True) == [("opened", "P1", "orange")]


def test_mending_the_missing_codes_refits_the_reference(site):
    begin(site, simulated_dam())
    site.configure(QUICK_MODELS + "\nmissing = [1000000]", CALM).cycle(train=True)
    assert [model.standing for model in models(site, role="reference")] == ["retired", "in force"]


def creeping_slope(site, keys=""):
    values = 0.2 * np.arange(400) + np.random.default_rng(0).normal(0, 0.1, 400)
    site.configure('structure = "slope"\nmodel = "last-value"\n' + keys, "[notices]\nremind = {}")
    site.history(values=values.tolist()).cycle(train=True)


def test_a_slip_that_stays_is_not_called_contradicted(site):
    creeping_slope(site)
    assert site.read(110, 110.2) == [("opened", "P1", "yellow")]


def test_a_gauge_that_comes_and_goes_raises_an_accelerating_slope_only_once(site):
    creeping_slope(site, "range = [-100, 5000]")
    position = 80
    for day in range(60):
        position += 0.2 * 1.08**day
        site.read(position)
        if any("acceleration" in each.rules for each in site.incidents()):
            break
    before = site.incidents()[0].level
    site.read(9999, position + 0.4, 9999, position + 0.8, 9999)
    assert site.incidents()[0].level == before + 1


def test_a_gauge_known_to_be_stuck_raises_no_structural_alarm(site):
    series = simulated_dam(noise=1.0)
    series["P1"] = simulator.with_stuck_gauge(series["P1"], FIRST_DAY)
    begin(site, series)
    assert site.play(series, FIRST_DAY + 120 * DAY, every=8 * DAY) == [("opened", "P1", "yellow")]
    assert rules_heard(site) == {"stuck"}
