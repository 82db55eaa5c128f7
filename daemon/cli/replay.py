"""`crestwatch replay`."""

from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from daemon.cli.options import Output, Plot, RecordOptions, Start, with_option_groups
from daemon.cli.status import INSTANT_MEASURES

if TYPE_CHECKING:
    from alerts.rules.assess import Assessment

_EPISODES_SHOWN = 20


@with_option_groups
def replay(
    options: RecordOptions,
    start: Start,
    model: Annotated[str | None, Option(help="The reference's model.  [default: auto]")] = None,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Show the level that each past reading would have had, to try settings on history."""
    from alerts.replay import replay
    from daemon.cli.records import chosen_model, fit_errors_shown, subject_of, write_rows
    from daemon.cli.terminal import working

    subject = subject_of(options, output)
    instrument = subject.instrument
    reference, forecaster = chosen_model(model or instrument.reference), chosen_model(instrument.model)
    with fit_errors_shown(instrument.id), working(f"Replaying {instrument.id}"):
        assessment, baseline = replay(
            subject.record, subject.instant(start), instrument, reference, forecaster
        )
    if output:
        times = subject.record.readings.times[assessment.evidence.first :]
        write_rows(output, times, subject.timezone, _columns(assessment, subject.timezone))
    _summarise(instrument.id, assessment, subject.timezone)
    if isinstance(baseline, Exception):
        print(f"Only the limits were applied: {baseline}")
    elif finding := baseline.first_day_finding:
        print(f"Before {start}, and not counted above ({finding.level}): {finding.text}")
    if plot:
        from daemon.plots.record import draw_record
        from daemon.plots.style import save_figure

        save_figure(draw_record(assessment, instrument, subject.timezone), plot)


def _columns(assessment: "Assessment", timezone: str) -> dict[str, Any]:
    import numpy as np

    from alerts.levels import Level
    from daemon.times import iso

    evidence = assessment.evidence
    shown = slice(evidence.first, None)
    rules = [""] * len(assessment.levels[shown])
    for verdict in assessment.verdicts:
        for row in np.flatnonzero(verdict.levels[shown] > Level.NORMAL):
            rules[row] = f"{rules[row]} {verdict.rule}".strip()
    columns: dict[str, Any] = {
        "observed": evidence.record.readings.values[shown],
        "level": [str(Level(level)) for level in assessment.levels[shown].tolist()],
        "rules": rules,
        "failure_earliest": "",
        "failure_latest": "",
        "expected": evidence.expected.predicted[shown],
        "lower": evidence.expected.lower[shown],
        "upper": evidence.expected.upper[shown],
    }
    for name, values in assessment.measures.items():
        columns[name] = values[shown]
        if name in INSTANT_MEASURES:
            columns[name] = [
                iso(round(at), timezone) if np.isfinite(at) else "" for at in values[shown].tolist()
            ]
    return columns


def _summarise(name: str, assessment: "Assessment", timezone: str) -> None:
    from collections import Counter

    from alerts.levels import Level
    from daemon.cli.terminal import print_table
    from daemon.times import say_time

    levels, times = assessment.levels.tolist(), assessment.evidence.record.readings.times
    indices = range(assessment.evidence.first, len(levels))
    counts = Counter(levels[index] for index in indices)
    print(f"{name}: {len(indices)} readings: " + ", ".join(f"{counts[n]} {Level(n)}" for n in sorted(counts)))
    episodes = [list(run) for raised, run in groupby(indices, lambda i: levels[i] >= Level.YELLOW) if raised]
    rows = []
    for episode in episodes[-_EPISODES_SHOWN:]:
        worst = assessment.findings(max(episode, key=levels.__getitem__))[0]
        span = [say_time(times[index], timezone) for index in (episode[0], episode[-1])]
        rows.append([*span, str(worst.level), worst.rule, worst.text])
    if len(episodes) > len(rows):
        print(f"The last {len(rows)} of {len(episodes)} episodes of yellow or above:")
    if rows:
        print_table(["from", "to", "worst", "rule", "why"], rows)
