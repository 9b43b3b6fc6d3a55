"""`jaxbandit paper`."""

from pathlib import Path
from typing import Annotated

import typer

from jaxbandit.cli import options as o
from jaxbandit.cli.groups import Output


def paper(
    which: Annotated[str, typer.Option(metavar="YEAR", help="2016 (best arm) or 2017 (budgets).")] = "2016",
    trials: Annotated[str | None, typer.Option(metavar="N", help="The default takes some minutes.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="By default, a folder named after the trials and the seed.")
    ] = None,
    seed: o.Seed = 0,
    progress: o.Progress = None,
    workers: o.Workers = None,
) -> None:
    """Redo the experiments of Xia et al.: a picture, its numbers as CSV, and a summary."""
    from jaxbandit.checks import look_up
    from jaxbandit.cli import parse, show
    from jaxbandit.estimate.settings import Settings
    from jaxbandit.paper import xia2016, xia2017
    from jaxbandit.results import text

    experiment = look_up("paper", which, {"2016": xia2016, "2017": xia2017})
    count = experiment.TRIALS if trials is None else parse.count("--trials", trials)
    Settings.checked(count, seed, None, workers, progress)
    folder = out or Path(f"xia{which}-{count}-trials-seed-{seed}")
    folder.mkdir(parents=True, exist_ok=True)
    show.check(Output(plot=(picture := folder / "figure.png")))
    results = experiment.run(trials=count, seed=seed, workers=workers, progress=progress)
    summaries = experiment.summaries(results)
    for name, records in ({f"panel-{p}": rows for p, rows in experiment.data(results).items()} | summaries).items():
        (folder / f"{name}.csv").write_text(text.as_csv(records) + "\n", "utf-8")
    experiment.figure(results).savefig(picture, dpi=110)
    print(*map(text.aligned, summaries.values()), sep="\n\n", flush=True)
    show.say(f"The picture and the CSV files are in {folder}")
