"""`crestwatch limits`."""

import json
import math
from typing import TYPE_CHECKING, Annotated

from typer import Option

from daemon.cli.options import RecordOptions, with_option_groups

if TYPE_CHECKING:
    from alerts.rules.dam.baseline import DamBaseline
    from daemon.config.instruments import Instrument
    from models.limit_proposals import Ranges
    from models.record import Record


@with_option_groups
def limits(
    options: RecordOptions,
    since: Annotated[str | None, Option(help="Leave out the readings before this time.")] = None,
    until: Annotated[str | None, Option(help="Leave out the readings from this time on.")] = None,
    model: Annotated[str | None, Option(help="The reference's model.  [default: auto]")] = None,
) -> None:
    """Propose limits from a sound stretch of history, as config to paste."""
    from dataclasses import replace

    from alerts.rules.dam.baseline import fit_dam_baseline
    from daemon.cli.records import chosen_model, fit_errors_shown, subject_of
    from daemon.cli.terminal import working
    from daemon.times import say_time
    from models.limit_proposals import despiked, require_enough

    subject = subject_of(options)
    instrument, record = subject.instrument, subject.record
    if until:
        record = record.before(subject.instant(until))
    if since:
        record = replace(record, readings=record.readings.since(subject.instant(since)))
    with fit_errors_shown(instrument.id), working(f"Studying {instrument.id}"):
        require_enough(record.readings)
        record = replace(record, readings=despiked(record.readings))
        start, end = (say_time(time, subject.timezone) for time in record.readings.times[[0, -1]])
        lines = [
            f"# From {len(record.readings)} readings, {start} to {end}.",
            "# History shows what is usual, not what is safe. Check these against the design, and add red.",
            "[[instruments]]",
            f"id = {json.dumps(instrument.id, ensure_ascii=False)}",
            f'structure = "{instrument.structure}"',
            *_rate_lines(record, instrument),
        ]
        if instrument.structure == "slope":
            lines.append("# No limits on value: a slope never comes back to where it was.")
        else:
            baseline = fit_dam_baseline(record, chosen_model(model or instrument.reference))
            lines += _value_lines(record, baseline) + _sensitivity_lines(record, baseline, instrument)
    print("\n".join(lines))


def _rate_lines(record: "Record", instrument: "Instrument") -> list[str]:
    from alerts.rules.limits import rates_a_day
    from models.limit_proposals import rate_limits
    from models.record import Series

    yellow, orange = rate_limits(
        Series(record.readings.times, rates_a_day(record.readings, instrument.rate_window))
    )
    return [
        "# Units a day: beyond the fastest movement so far, and the 5% and 1% tails of each year's fastest.",
        f"rate_limits = {{ yellow = {_round(yellow, yellow)}, orange = {_round(orange, yellow)} }}",
    ]


def _value_lines(record: "Record", baseline: "DamBaseline") -> list[str]:
    from models.interface import FitError
    from models.limit_proposals import small_probability_ranges, standard_error_ranges

    readings = record.readings
    predicted = baseline.expect(record.loads, readings.times).predicted
    lines = [
        "# Two and three standard errors beyond the reference's range:",
        _limits_key(standard_error_ranges(readings, predicted, baseline.noise.sigma)),
    ]
    try:
        tails = _limits_key(small_probability_ranges(readings))
        lines += [
            "# Or by the small-probability method, the 5% and 1% tails of annual extremes:",
            f"# {tails}",
        ]
    except FitError as error:
        lines.append(f"# No small-probability limits: {error}.")
    if finding := baseline.first_day_finding:
        lines.append(f"# {finding.text} Fixed limits will be overtaken.")
    return lines


def _sensitivity_lines(record: "Record", baseline: "DamBaseline", instrument: "Instrument") -> list[str]:
    from alerts.findings import amount
    from daemon.cli.terminal import printable
    from models.durations import DAY, say_duration

    found = baseline.sensitivity(instrument.dam, record.loads)

    def size(key: str) -> str:
        return printable(amount(float(f"{found[key]:.2g}"), instrument.unit))

    def wait(key: str) -> str:
        return say_duration(found[f"{key}_days"] * DAY)

    budget = say_duration(instrument.dam.false_alarm_every)
    return [
        f"# With no limits at all, and one false alarm in {budget}, the statistical rules would notice",
        *(f"#   a step of {size(key)} in {wait(key)}" for key in ("sudden_step", "step")),
        *(
            f"#   a drift of {size(f'{key}_per_year')} a year in {wait(key)}"
            for key in ("fast_drift", "drift")
        ),
    ]


def _limits_key(ranges: "Ranges") -> str:
    scale = min(ranges.yellow[1] - ranges.yellow[0], 100 * (ranges.orange[1] - ranges.yellow[1]) or math.inf)
    yellow, orange = (
        f"[{_round(low, scale, up=False)}, {_round(high, scale)}]"
        for low, high in (ranges.yellow, ranges.orange)
    )
    return f"limits = {{ yellow = {yellow}, orange = {orange} }}"


def _round(value: float, scale: float, *, up: bool = True) -> str:
    """Outwards, to the third digit of `scale`: a survey coordinate keeps its millimetres."""
    decimals = max(2 - math.floor(math.log10(scale)), 0)
    whole = (math.ceil if up else math.floor)(value * 10**decimals)
    return f"{whole / 10**decimals:.{decimals}f}"
