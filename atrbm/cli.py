"""The `atrbm` command. Each command imports what it needs, so that `--help` is instant."""

import logging
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from atrbm.errors import AtrbmError

app = typer.Typer(
    help="Rerun, test and use the attention-weighted RBM for personalised search.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
Source = Annotated[str, Argument(help="A data set's name, or a folder.")]
Columns = Annotated[str | None, Option(help="Your headers: user=Customer,rating=Score.")]
Offline = Annotated[bool, Option("--offline", help="Never download (as ATRBM_OFFLINE=1).")]


@app.command()
def reproduce(
    datasets: Annotated[list[str] | None, Argument(help="Names or folders.")] = None,
    out: Annotated[Path, Option(help="The folder for the results.")] = Path("results"),
    backend: Annotated[str, Option(help="numpy or cupy.")] = "numpy",
    set_: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="n_runs, seed or a setting.")
    ] = None,
    users: Annotated[str | None, Option(help="all, heaviest:N or random:N.")] = None,
    algorithms: Annotated[list[str] | None, Option(help="Only these rows: RBM,AtRBM.")] = None,
    model: Annotated[list[str] | None, Option(help="Add your own row: mine.py:MyModel.")] = None,
    all_: Annotated[bool, Option("--all", help="Run notebooks 01–09.")] = False,
    only: Annotated[list[str] | None, Option(help="Run one notebook, such as 07.")] = None,
    columns: Columns = None,
    scheduler: Annotated[str | None, Option(help="The address of a Dask scheduler.")] = None,
    jobs: Annotated[int | None, Option(help="Processes; by default one a core.")] = None,
    fresh: Annotated[bool, Option("--fresh", help="Discard stored results.")] = False,
    offline: Offline = False,
) -> None:
    """Make Tables II–III and Figs. 1–4, by default on ml-latest-small and cds-20core."""
    from atrbm import reproduce as run
    from atrbm.experiments.parameters import names, pairs

    _set_offline(offline)
    logging.disable(logging.ERROR)  # a failure is told in one line, not also by Jupyter's logs
    paths = run.notebooks(names(",".join(only or ())), all_)
    settings = pairs(set_)
    parameters: dict[str, Any] = {
        "dataset": datasets, "backend": backend, "users": users, "model": model, "jobs": jobs,
        "algorithms": ",".join(algorithms or ()), "columns": columns, "scheduler": scheduler,
        "fresh": fresh,
    }  # fmt: skip
    parameters = {name: value for name, value in parameters.items() if value}
    for name in {"seed", "n_runs", "users", "algorithms"} & set(settings):
        parameters[name] = settings.pop(name)
    folder = run.reproduce(paths, out, parameters | {"settings": settings})
    print(f"Done. Open {folder / 'report.html'}")


@app.command()
def fetch(name: Annotated[str, Argument(help="A data set's name.")]) -> None:
    """Download a data set, unless it is here already, and print where it is."""
    from atrbm import data

    print(data.fetch(name))


@app.command()
def inspect(source: Source, columns: Columns = None, offline: Offline = False) -> None:
    """Show what was read, and what was left out and why."""
    print(_load(source, columns, offline).summary().to_string())


@app.command()
def recommend(
    source: Source,
    user: Annotated[str | None, Option(help="A user's id in the data.")] = None,
    like: Annotated[list[str] | None, Option(help="A title that you like; repeat it.")] = None,
    model: Annotated[str, Option(help="Any algorithm's name.")] = "hybrid",
    top: Annotated[int, Option(min=1, help="How many items.")] = 10,
    csv: Annotated[bool, Option("--csv", help="Print CSV in place of a table.")] = False,
    columns: Columns = None,
    offline: Offline = False,
) -> None:
    """Print a top ten for a user, or for someone who likes the given titles."""
    from atrbm.report.tables import csv_text
    from atrbm.search.recommend import recommend as top_list

    page = top_list(_load(source, columns, offline), user, like or (), model, top)
    if csv:
        print(csv_text(page), end="")
        return
    for rank, row in enumerate(page.itertuples(), 1):
        print(f"{rank:>2}  {row.score:6.2f}  {row.item_id:<10}  {row.title}")
        if why := " | ".join(filter(None, [row.tags, row.because and f"near {row.because}"])):
            print(f"{'':24}{why}")


@app.command()
def notebooks(folder: Annotated[Path, Argument(help="Where to put them.")]) -> None:
    """Copy the notebooks out for JupyterLab, without overwriting any."""
    from atrbm.reproduce import copy_notebooks

    print(*copy_notebooks(folder), sep="\n")


def _set_offline(offline: bool) -> None:
    if offline:
        os.environ["ATRBM_OFFLINE"] = "1"


def _load(source: str, columns: str | None, offline: bool) -> Any:
    from atrbm.data import load
    from atrbm.experiments.parameters import pairs

    _set_offline(offline)
    return load(source, pairs(columns, typed=False) or None)


def main() -> None:
    try:
        app()
    except (AtrbmError, OSError) as error:
        sys.exit(f"atrbm: {error}")
