"""The `atrbm` command. Each command imports what it needs, so that `--help` is instant."""

import io
import logging
import os
import sys
import warnings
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
Source = Annotated[str, Argument(help="A data set's name, a folder or a TOML file.")]
Columns = Annotated[str | None, Option(help="Your headers: user=Customer,rating=Score.")]
Offline = Annotated[bool, Option("--offline", help="Never download (as ATRBM_OFFLINE=1).")]
Backend = Annotated[str, Option(help="numpy or cupy.")]
Changes = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="n_runs, seed or a setting.")
]
Scheduler = Annotated[str | None, Option(help="The address of a Dask scheduler.")]
Jobs = Annotated[int | None, Option(help="Processes; by default one a core.")]
USERS = "all, heaviest:N or random:N."


@app.command()
def reproduce(
    datasets: Annotated[list[str] | None, Argument(help="Names or folders.")] = None,
    out: Annotated[Path, Option(help="The folder for the results.")] = Path("results"),
    backend: Backend = "numpy",
    changes: Changes = None,
    users: Annotated[str | None, Option(help=USERS)] = None,
    algorithms: Annotated[list[str] | None, Option(help="Only these rows: RBM,AtRBM.")] = None,
    model: Annotated[list[str] | None, Option(help="Add a row: mine.py:Mine(gain=2).")] = None,
    all_: Annotated[bool, Option("--all", help="Run notebooks 01–10.")] = False,
    only: Annotated[list[str] | None, Option(help="Run one notebook, such as 07.")] = None,
    columns: Columns = None,
    scheduler: Scheduler = None,
    jobs: Jobs = None,
    fresh: Annotated[bool, Option("--fresh", help="Discard stored results.")] = False,
    offline: Offline = False,
) -> None:
    """Make Tables II–III and Figs. 1–4, by default on ml-latest-small and cds-20core."""
    from atrbm.models.text import listed, pairs
    from atrbm.reproduce import notebooks, run

    _set_offline(offline)
    logging.disable(logging.ERROR)  # a failure is told in one line, not also by Jupyter's logs
    paths = notebooks.find(listed(",".join(only or ())), all_)
    settings = pairs(changes)
    parameters: dict[str, Any] = {
        "dataset": datasets or None,
        "backend": backend,
        "users": users,
        "algorithms": listed(",".join(algorithms or ())) or None,
        "model": model or None,
        "columns": columns,
        "scheduler": scheduler,
        "jobs": jobs,
        "fresh": fresh,
    }
    parameters |= _taken(settings, "seed", "n_runs", "users", "algorithms")
    folder = run.reproduce(paths, out, parameters | {"settings": settings}, all_ and not only)
    print(f"Done. Open {folder / 'report.html'}")


@app.command()
def compare(
    source: Source,
    models: Annotated[
        list[str], Argument(help="Names or FILE.py:Class, each with (name=value) if you like.")
    ],
    protocol: Annotated[str, Option(help="ranking (Table II's) or search (III's).")] = "ranking",
    users: Annotated[str, Option(help=USERS)] = "all",
    changes: Changes = None,
    out: Annotated[Path | None, Option(help="Save the table, figure and record here.")] = None,
    caption: Annotated[str | None, Option(help="For the saved table.")] = None,
    label: Annotated[str | None, Option(help="For the LaTeX table: tab:results.")] = None,
    lists: Annotated[bool, Option("--lists", help="Also save every list.")] = False,
    backend: Backend = "numpy",
    columns: Columns = None,
    scheduler: Scheduler = None,
    jobs: Jobs = None,
    offline: Offline = False,
) -> None:
    """Test models against the first, user by user. "AtRBM(epochs=[5,20])" is tuned."""
    import atrbm
    from atrbm.models.text import pairs
    from atrbm.report.tables import check_label

    if out is None and (caption or label or lists):
        raise AtrbmError("--caption, --label and --lists are for saved files; add --out DIR")
    check_label(label or "")
    settings = pairs(changes)
    options = {"users": users} | _taken(settings, "seed", "n_runs", "users")
    options |= {"backend": backend, "scheduler": scheduler, "jobs": jobs, "settings": settings}
    result = atrbm.compare(_load(source, columns, offline), models, protocol, **options)
    print(result)
    if out is not None:
        result.save(out, caption=caption, label=label, lists=lists)
        print(f"\nSaved in {out} as comparison.csv, .md, .tex, .png and .pdf, with its record.")


@app.command()
def fetch(name: Annotated[str, Argument(help="A data set's name.")]) -> None:
    """Download a data set, unless it is here already, and print where it is."""
    from atrbm import data

    print(data.fetch(name))


@app.command()
def inspect(
    source: Source,
    toml: Annotated[bool, Option("--toml", help="Print the dataset.toml that is assumed.")] = False,
    columns: Columns = None,
    offline: Offline = False,
) -> None:
    """Show what was read, and what was left out and why."""
    data = _load(source, columns, offline)
    print(data.toml().rstrip() if toml else f"{data.summary().to_string()}\n\n{data.preview()}")


@app.command()
def recommend(
    source: Source,
    user: Annotated[str | None, Option(help="A user's id in the data.")] = None,
    like: Annotated[list[str] | None, Option(help="A title that you like; repeat it.")] = None,
    dislike: Annotated[list[str] | None, Option(help="A title that you do not; repeat it.")] = None,
    history: Annotated[
        Path | None, Option(help="Your ratings by title, as Letterboxd, IMDb or Goodreads export.")
    ] = None,
    only: Annotated[list[str] | None, Option(help="Only items with this tag, or these.")] = None,
    without: Annotated[list[str] | None, Option(help="No items with this tag; repeat it.")] = None,
    novelty: Annotated[float, Option(help="From 0 to 1: less known items.")] = 0.0,
    model: Annotated[str, Option(help="A name or FILE.py:Class.")] = "hybrid",
    top: Annotated[int, Option(min=1, help="How many items.")] = 10,
    csv: Annotated[bool, Option("--csv", help="Print CSV in place of a table.")] = False,
    columns: Columns = None,
    offline: Offline = False,
) -> None:
    """Print a top ten for a user, or for someone who likes and dislikes the given titles."""
    from atrbm.report.tables import csv_text
    from atrbm.search.reasons import in_words
    from atrbm.search.recommend import UnsureTitles
    from atrbm.search.recommend import recommend as top_list

    wishes: dict[str, Any] = {"dislike": dislike, "history": history, "novelty": novelty}
    data = _load(source, columns, offline)
    with warnings.catch_warnings(action="ignore", category=UnsureTitles):  # they are in the notes
        page = top_list(
            data, user, like or (), model, top, only=only or (), without=without or (), **wishes
        )
    for note in page.attrs["notes"]:
        print(note, file=sys.stderr)
    if page.empty:
        print("No item is left to suggest.", file=sys.stderr)
    if csv:
        print(csv_text(page), end="")
        return
    for rank, row in enumerate(page.itertuples(), 1):
        print(f"{rank:>2}  {row.score:6.2f}  {row.item_id:<10}  {row.title}")
        tags, near = ([text] if text else [] for text in (row.tags, row.because))
        if reason := in_words(tags, near, row.popular):
            print(" " * 24 + reason)


@app.command()
def notebooks(folder: Annotated[Path, Argument(help="Where to put them.")]) -> None:
    """Copy the notebooks out for JupyterLab, without overwriting any."""
    from atrbm.reproduce.notebooks import copy_out

    print(*copy_out(folder), sep="\n")


def _taken(settings: dict[str, Any], *names: str) -> dict[str, Any]:
    """Remove from `--set` what is no setting but a parameter of the run."""
    return {name: settings.pop(name) for name in names if name in settings}


def _set_offline(offline: bool) -> None:
    if offline:
        os.environ["ATRBM_OFFLINE"] = "1"


def _load(source: str, columns: str | None, offline: bool) -> Any:
    from atrbm.data import load
    from atrbm.models.text import pairs

    _set_offline(offline)
    return load(source, pairs(columns, typed=False) or None)


def main() -> None:
    """The entry point."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # into a file, Windows would use a code page
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app()
    except (AtrbmError, OSError) as error:
        sys.exit(f"atrbm: {error}")
