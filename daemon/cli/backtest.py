"""`crestwatch backtest`."""

from typing import Annotated

from typer import Option

from daemon.cli.options import Mode, Output, RecordOptions, Start, lead_of, with_option_groups
from daemon.errors import UserError


@with_option_groups
def backtest(
    options: RecordOptions,
    start: Start,
    mode: Annotated[Mode, Option(help="From the loads alone, or with recent readings too.")] = Mode.forecast,
    model: Annotated[str | None, Option(help="A model's name.  [default: auto]")] = None,
    horizon: Annotated[
        str | None, Option(help="Forecast from this long before each reading, as 28d.")
    ] = None,
    seed: Annotated[int, Option(min=0, help="The seed of the search.")] = 0,
    output: Output = None,
) -> None:
    """Score a model on readings that it has not seen."""
    import numpy as np

    from alerts.findings import amount
    from daemon.cli.records import chosen_model, fit_errors_shown, subject_of, write_rows
    from daemon.cli.terminal import working
    from models.backtest import backtest

    lead = lead_of(mode, horizon)
    subject = subject_of(options, output)
    instrument = subject.instrument
    chosen = chosen_model(model or (instrument.reference if mode is Mode.reference else instrument.model))
    with fit_errors_shown(instrument.id), working(f"Fitting {instrument.id}"):
        result = backtest(chosen, subject.record, subject.instant(start), mode.value, lead, seed)
    band, count = result.band, len(result.readings)
    if output:
        limits = {"predicted": band.predicted, "lower": band.lower, "upper": band.upper}
        columns = {"observed": result.readings.values, **limits, "outside_experience": band.outside}
        write_rows(output, result.readings.times, subject.timezone, columns)
    learned = len(subject.record.readings) - count
    print(
        f"{instrument.id}: {result.summary.name} {mode.value}, fit on {learned} readings, tested on {count}"
    )
    if np.isnan(band.predicted).all():
        raise UserError(
            f"{instrument.id}: the model could predict none of these readings; are their loads missing?"
        )
    print(f"  error (RMSE)         {amount(result.rmse, instrument.unit)}")
    if mode is Mode.forecast:
        print(f"  last value's error   {amount(result.last_value_rmse, instrument.unit)}")
    print(f"  inside the 95% band  {result.coverage:.0%}")
    if band.outside.any():
        print(f"  {band.outside.sum()} readings had loads outside the model's experience")
    if missing := int(np.isnan(band.predicted).sum()):
        print(f"  {missing} readings have no prediction")
    for note in result.summary.notes:
        print(f"  note: {note}")
