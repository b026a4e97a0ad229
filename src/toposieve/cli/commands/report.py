from toposieve.cli.options import RunFolder, Seed, Workers


def command(run: RunFolder, seed: Seed = 0, workers: Workers = None) -> None:
    """Write RUN/report.html: one page that works offline, from whatever the run holds."""
    from toposieve.report.writing import write_report

    print(write_report(run, seed=seed, workers=workers))
