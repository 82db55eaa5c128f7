from concurrent.futures import ThreadPoolExecutor

import numpy as np
from typer.testing import CliRunner

from alerts.replay import replay
from daemon.cli.main import app
from daemon.config.instruments import Instrument
from daemon.history import History
from daemon.plots.record import draw_history, draw_record, png_of
from models.catalogue import model_for
from models.durations import DAY
from models.interface import Band
from models.record import Record, Series
from tests.support.site import stamp

PNG = b"\x89PNG"


def history(values, levels, **keys):
    readings = Series(1.7e9 + DAY * np.arange(len(values)), np.array(values, dtype=float))
    band = Band.unknown(len(values))
    return History(Instrument(id="P1", **keys), readings, band, np.array(levels, np.int8), {}, {})


def failing_slope():
    days = np.arange(300.0)
    values = 0.05 * days - 60 * np.log(1 - np.clip(days - 240, 0, None) / 63)
    return Series(1.7e9 + DAY * days, values + np.random.default_rng(0).normal(0, 0.05, len(days)))


def test_a_slope_is_drawn_with_velocity_inverse_velocity_and_its_failure_window():
    readings, instrument = failing_slope(), Instrument(id="GN", structure="slope", unit="mm")
    model = model_for("last-value")
    assessment, _ = replay(Record(readings, structure="slope"), readings.times[200], instrument, model, model)
    top, velocity, inverse, _ = draw_record(assessment, instrument, "UTC").axes
    assert top.lines[0].get_ydata().tolist() == readings.values[200:].tolist()
    assert velocity.get_ylabel() == "velocity\nmm/day"
    assert inverse.lines[0].get_ydata()[-1] == 1 / velocity.lines[0].get_ydata()[-1]
    assert inverse.get_legend_handles_labels()[1] == ["failure window"]


def test_levels_and_limits_are_named_and_a_far_limit_does_not_flatten_the_readings():
    limits = {"yellow": (-np.inf, 5), "red": (-900, 900)}
    top, levels = draw_history(history([0, 1, 6], [-1, 0, 2], limits=limits), "UTC", (7, 5)).axes
    assert [text.get_text() for text in top.texts] == ["yellow 5"]
    assert top.get_title("left") == "Limits off the plot: red -900, 900"
    assert top.get_ylim()[1] < 10
    rows = dict(
        zip(levels.get_yticks(), [label.get_text() for label in levels.get_yticklabels()], strict=True)
    )
    assert [rows[y] for line in levels.lines for y in line.get_ydata()] == ["unknown", "normal", "yellow"]
    assert len({line.get_marker() for line in levels.lines}) == 6


def test_a_long_record_keeps_its_one_bad_reading():
    values, levels = np.zeros(50_000), np.zeros(50_000)
    values[31_337], levels[31_337] = 9, 4
    top, bottom = draw_history(history(values, levels), "UTC", (7, 5)).axes
    assert len(top.lines[0].get_ydata()) <= 2000
    assert top.lines[0].get_ydata().max() == 9
    assert bottom.lines[-1].get_ydata().tolist() == [4]


def test_dollar_signs_are_text_and_threads_draw_the_same_picture():
    def draw(_):
        return png_of(draw_history(history([1], [0], unit=r"$\oops$"), "Asia/Shanghai", (5, 3), r"$\frac$"))

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(draw, range(4))) == {alone := draw(0)}
    assert alone.startswith(PNG)


def test_replay_writes_its_plot(tmp_path):
    readings = failing_slope()
    rows = [f"{stamp(time)},{value}" for time, value in zip(readings.times, readings.values, strict=True)]
    (tmp_path / "slope.csv").write_text("\n".join(["time,GN", *rows, ""]))
    words = ["replay", tmp_path / "slope.csv", "--structure", "slope", "--target", "GN"]
    words += ["--from", stamp(readings.times[200]), "--plot", tmp_path / "slope.png"]
    assert CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).exit_code == 0
    assert (tmp_path / "slope.png").read_bytes().startswith(PNG)
