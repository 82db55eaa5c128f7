"""`crestwatch analyze`."""

from daemon.cli.options import Output, Plot, RecordOptions, with_option_groups
from models.durations import say_duration


@with_option_groups
def analyze(options: RecordOptions, plot: Plot = None, output: Output = None) -> None:
    """Find a record's delay, dimension, Lyapunov exponent and wavelet parts."""
    from daemon.cli.records import fit_errors_shown, subject_of, write_rows
    from daemon.cli.terminal import printable, working
    from models.published.analysis import analyse

    subject = subject_of(options, output)
    name, readings = printable(subject.instrument.id), subject.record.readings
    with fit_errors_shown(name), working(f"Analysing {name}"):
        found = analyse(subject.record)
    studied = "increments, as it creeps" if found.increments else "values"
    horizon = say_duration(found.horizon) if found.horizon else "none: neighbouring states do not part"
    spreads = ", ".join(f"{part} {values.std():.3g}" for part, values in found.parts.items())
    print(f"{name}: {len(readings)} readings; the latest {found.steps} {studied}")
    print(f"  step                       {say_duration(readings.pace)}")
    print(f"  delay                      {found.delay} ({say_duration(found.delay * readings.pace)})")
    print(f"  embedding dimension        {found.dimension}")
    print(f"  largest Lyapunov exponent  {found.divergence.exponent:.3g} a step")
    print(f"  horizon, 1 / exponent      {horizon}")
    print(f"  wavelet parts, db{found.wavelet_order}         standard deviations {spreads}")
    if found.noisy:
        print("  note: false neighbours remain in every dimension, which is the mark of noise")
    if found.horizon:
        print("  note: noise gives a positive exponent too, so this alone does not show chaos")
    if output:
        write_rows(output, readings.times, subject.timezone, {"observed": readings.values, **found.parts})
    if plot:
        from daemon.plots.analysis import analysis_figure
        from daemon.plots.style import save_figure

        save_figure(analysis_figure(found, name, subject.timezone), plot)
