from typing import Annotated, Literal

from typer import Option

from toposieve.cli.options import Device, RunFolder, Scheduler, Seed, TimeLimit, Workers


def command(
    run: RunFolder,
    score: Annotated[
        str | None, Option(metavar="FILE.py:FUNCTION", help="The custom score of the run, if any.")
    ] = None,
    sampler: Annotated[
        Literal["walkers", "hyperspace"], Option(help="hyperspace is TopoFilter's sampler.")
    ] = "walkers",
    evaluations: Annotated[
        int | None,
        Option(help="For each submodel.", show_default="250 × parameters², at least 50,000"),
    ] = None,
    most: Annotated[int, Option(metavar="N", help="Measure the N smallest submodels.")] = 100,
    seed: Seed = 0,
    workers: Workers = None,
    time_limit: TimeLimit = None,
    scheduler: Scheduler = None,
    device: Device = "cpu",
) -> None:
    """Rank viable submodels by the share of their parameter box that is viable."""
    from toposieve.filtering.volume import volume
    from toposieve.formats.tables import format_table

    table = volume(
        run,
        score=score,
        sampler=sampler,
        evaluations=evaluations,
        most=most,
        seed=seed,
        workers=workers,
        time_limit=time_limit,
        scheduler=scheduler,
        device=device,
    )
    print(format_table(table), end="")
