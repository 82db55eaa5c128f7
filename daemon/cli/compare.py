"""`crestwatch compare`."""

import math
import time
from typing import Annotated

from typer import Option

from daemon.cli.options import Mode, Output, Plot, RecordOptions, Start, lead_of, with_option_groups
from daemon.errors import UserError


@with_option_groups
def compare(
    options: RecordOptions,
    start: Start,
    models: Annotated[
        list[str] | None, Option("--model", "--models", help="Repeated, or with commas.  [default: all]")
    ] = None,
    mode: Annotated[Mode, Option(help="As for backtest.")] = Mode.forecast,
    horizon: Annotated[str | None, Option(help="As for backtest.")] = None,
    seed: Annotated[int, Option(min=0, help="The seed of the searches.")] = 0,
    plot: Plot = None,
    output: Output = None,
) -> None:
    """Backtest several models on one record, and rank them."""
    from daemon.cli.records import chosen_model, subject_of, write_rows
    from daemon.cli.terminal import print_table, printable, progress_bar
    from models.backtest import backtest
    from models.interface import FitError
    from models.published.comparison import measures_of
    from models.recipe import MODEL_NAMES

    lead = lead_of(mode, horizon)
    names = [name.strip() for given in models or MODEL_NAMES for name in given.split(",")]
    chosen = {name: chosen_model(name) for name in names}
    subject = subject_of(options, output)
    instrument, first = printable(subject.instrument.id), subject.instant(start)
    results, seconds, refusals = {}, {}, {}
    with progress_bar() as bar:
        task = bar.add_task("", total=len(chosen))
        for name, model in chosen.items():
            bar.update(task, description=f"Fitting {name}")
            began = time.process_time()
            try:
                result = backtest(model, subject.record, first, mode.value, lead, seed)
                if all(map(math.isnan, result.band.predicted)):
                    raise FitError("it could predict none of the readings; are their loads missing?")
                results[name], seconds[name] = result, time.process_time() - began
            except FitError as error:
                refusals[name] = str(error)
            bar.advance(task)
    if not results:
        raise UserError(f"{instrument}: {'; '.join(dict.fromkeys(refusals.values()))}")
    results = dict(sorted(results.items(), key=lambda item: item[1].rmse))
    measures = {name: measures_of(result) | {"seconds": seconds[name]} for name, result in results.items()}
    best = next(iter(results))
    tested = results[best].readings
    title = (
        f"{instrument}: {mode.value}{f' {horizon} ahead' if horizon else ''}, {len(tested)} readings tested"
    )
    print(title)
    print_table(
        ["model", *measures[best]], ([name, *map(_cell, row.values())] for name, row in measures.items())
    )
    for name, result in results.items():
        if missing := sum(map(math.isnan, result.band.predicted)):
            print(f"{name} has no prediction for {missing} readings, and is scored on the rest")
    for name, reason in refusals.items():
        print(f"{name} was not fitted: {reason}")
    if output:
        predicted = {name: result.band.predicted for name, result in results.items()}
        write_rows(output, tested.times, subject.timezone, {"observed": tested.values, **predicted})
    if plot:
        from daemon.plots.analysis import comparison_figure
        from daemon.plots.style import save_figure

        save_figure(comparison_figure(results, title, subject.timezone), plot)


def _cell(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.{3 if abs(value) < 0.1 else 4}g}"
