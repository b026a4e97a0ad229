from toposieve.cli.options import Device, ParameterFile, ProblemFile, Rtol, Workers


def command(
    problem: ProblemFile,
    parameters: ParameterFile = None,
    rtol: Rtol = 1e-6,
    workers: Workers = None,
    device: Device = "cpu",
) -> None:
    """Print the negative log-likelihood and χ² of parameter vectors."""
    from toposieve.api import load
    from toposieve.formats.tables import format_table

    print(format_table(load(problem).score(parameters, rtol, workers, device)), end="")
