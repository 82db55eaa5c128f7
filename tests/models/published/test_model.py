import subprocess
import sys
from itertools import product
from typing import get_args

import numpy as np
import pytest
from pydantic import ValidationError

from models import simulator, storage
from models.backtest import backtest
from models.catalogue import model_for
from models.durations import DAY, HOUR
from models.interface import FitError
from models.recipe import Recipe
from models.record import Record

LOADS = simulator.weather(4)
DAM = simulator.dam_gauge(LOADS, pace=7 * DAY).record
SHORT = Record(DAM.readings[:48], LOADS)


def choices(part):
    return get_args(Recipe.model_fields[part].annotation)


@pytest.mark.parametrize(("regressor", "search"), list(product(choices("regressor"), choices("search"))))
def test_any_regressor_goes_with_any_search(regressor, search):
    fitted = model_for(Recipe(regressor=regressor, search=search)).fit_reference(SHORT)
    assert fitted.summary.scores["rmse"] < 2 * SHORT.readings.values.std()


def test_a_users_combination_is_named_by_its_parts_and_beats_the_last_value():
    recipe = Recipe(decomposition="wavelet", regressor="lssvm", search="igwo", correction="markov")
    result = backtest(model_for(recipe), DAM, DAM.readings.times[-50])
    assert result.summary.name == "loads+wavelet+lssvm+igwo+markov"
    assert result.rmse < 0.8 * result.last_value_rmse


def test_an_unknown_part_or_name_is_refused():
    with pytest.raises(ValidationError, match="kernel"):
        Recipe(kernel="rbf")
    with pytest.raises(ValueError, match="choose from auto, hst"):
        model_for("svn")


def test_a_short_record_says_what_was_shortened():
    notes = " ".join(model_for("wa-bp").fit_forecaster(SHORT, 0).summary.notes)
    assert "from db6 to db1" in notes and "at most 4 dimensions" in notes


def test_a_long_record_is_sampled_and_says_so():
    record = simulator.dam_gauge(LOADS, pace=HOUR).record
    fitted = model_for("lssvm").fit_forecaster(record, 7 * DAY)
    assert "1000 rows spread over the 34" in " ".join(fitted.summary.notes)
    assert len(storage.save(fitted)) < 500_000


def test_settings_found_with_other_loads_are_searched_again():
    settings = model_for("wnn").fit_reference(DAM).summary.settings
    fewer = Record(DAM.readings, type(LOADS)(level=LOADS.level))
    assert model_for("wnn").fit_reference(fewer, settings=settings).summary.settings != settings


def test_a_reference_with_no_loads_says_so():
    with pytest.raises(FitError, match="needs a level"):
        model_for("igwo-svm").fit_reference(Record(DAM.readings))


def test_a_jump_puts_the_markov_presets_in_an_end_state():
    fitted = model_for("svm-mc").fit_forecaster(DAM, 0)
    for size, state in ((-30, 1), (30, 4)):
        measures = fitted.measures(
            Record(simulator.with_spike(DAM.readings, DAM.readings.times[-1], size), LOADS)
        )
        assert measures.pop("markov_state") == state
        assert list(measures) == [f"markov_next_{k}" for k in (1, 2, 3, 4)]
        assert sum(measures.values()) == pytest.approx(1)


def test_the_markov_presets_add_what_the_last_four_residuals_lead_one_to_expect():
    cut = DAM.readings.times[-40]
    drifting = Record(simulator.with_drift(DAM.readings, cut, per_year=100), LOADS)
    plain, corrected = (backtest(model_for(name), drifting, cut) for name in ("lssvm", "svm-mc"))
    states = model_for("svm-mc").fit_forecaster(DAM.before(cut), 0).predictor.chain
    residuals = plain.readings.values - plain.band.predicted
    added = corrected.band.predicted[4] - plain.band.predicted[4]
    assert added == pytest.approx(states.expected_residual(residuals[:4])) and not np.isclose(added, 0)


def test_a_stored_svr_is_applied_without_scikit_learn():
    stored = storage.save(model_for("svm").fit_forecaster(SHORT, 0))
    script = (
        "import sys; from models.catalogue import load_fitted; from models.record import *;"
        "t = np.arange(9.0); load_fitted(sys.stdin.buffer.read()).next_reading(Record(Series(t, t)), t);"
        "assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], input=stored, check=True)


@pytest.mark.parametrize("name", ["wa-svm", "appso-svm-mc", "ga-wnn"])
def test_given_settings_a_refit_on_more_readings_makes_no_search(name, monkeypatch):
    settings = model_for(name).fit_forecaster(Record(DAM.readings[:60], LOADS), 14 * DAY).summary.settings
    monkeypatch.setattr("models.published.learner.SEARCHES", {})
    assert model_for(name).fit_forecaster(DAM, 14 * DAY, settings=settings).summary.settings == settings
