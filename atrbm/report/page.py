"""report.html: one study's results, on one page that needs no other file."""

import base64
import shlex
from collections.abc import Mapping
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from atrbm.report import words
from atrbm.report.folder import Entry, Run


class Chapter(NamedTuple):
    """A part of the page, and the notebook that makes its files."""

    heading: str
    notebook: str
    shown: tuple[str, ...]
    folded: tuple[str, ...] = ()


CHAPTERS = (
    Chapter("Verdicts on the paper's claims", "07", ("claims.html",), ("claims.png", "claims/*")),
    Chapter(
        "Table II: ranking",
        "05",
        ("table2.html",),
        ("table2_random_users.html", "table2_explained.html"),
    ),
    Chapter("Table III: search", "04", ("table3.html",)),
    Chapter("The paper's figures", "06", (), ("fig?.png",)),
    Chapter("Collaborative-filtering RBMs", "08", (), ("collaborative/*",)),
    Chapter("Closed-loop search", "09", (), ("closed_loop/*",)),
    Chapter("What it takes to win", "10", (), ("follow_up/*",)),
)


class Result(NamedTuple):
    """A file for the page."""

    path: Path
    entry: Entry
    is_new: bool  # computed by the run that writes the page


def report(results: Mapping[str, Result], run: Run, out: Path) -> str:
    """The page for `run`, from the results by file name. `out` is the folder that it will be in."""

    def command(run: Run, notebook: str) -> str:
        if not run.get("command"):  # its data or models were objects in a notebook
            return f"notebook {notebook}"
        return f"{run['command']} --only {notebook} --out {shlex.quote(str(out))}"

    chapters: list[dict[str, Any]] = []
    runs = []
    for chapter in CHAPTERS:
        parts = []
        for pattern in chapter.shown + chapter.folded:
            for name in sorted(results, key=lambda name: (name.endswith(".png"), name)):
                if fnmatch(name, pattern) and name.endswith((".html", ".png")):
                    result = results[name]
                    part = _part(result) | {"folded": pattern in chapter.folded}
                    parts.append(part | {"command": command(result.entry.run, chapter.notebook)})
        if parts:
            chapters.append({"heading": chapter.heading, "id": chapter.notebook, "parts": parts})
    for result in results.values():
        if result.entry.run not in runs:
            runs.append(result.entry.run)

    pages = jinja2.Environment(loader=jinja2.PackageLoader("atrbm.report", ""), autoescape=True)
    tables = [part["table"] for chapter in chapters for part in chapter["parts"] if "table" in part]
    found = [part for chapter in chapters for part in chapter["parts"] if part["entry"].findings]
    first = [part for part in found if not part["folded"]]
    return pages.get_template("page.html").render(
        run=run,
        runs=runs or [run],
        data=words.series(list(run["data"])),
        is_simulated=any(facts["source"] == "simulated" for facts in run["data"].values()),
        has_printed=any("Printed stars" in table for table in tables),
        chapters=chapters,
        first=first or found,
        further=[part for part in found if part["folded"]] if first else [],
        for_verdicts=None if "claims.html" in results else command(run, "07"),
    )


def _part(result: Result) -> dict[str, Any]:
    part: dict[str, Any] = {"entry": result.entry, "is_new": result.is_new}
    if result.path.suffix == ".png":
        return part | {"image": base64.b64encode(result.path.read_bytes()).decode()}
    return part | {"table": result.path.read_text(encoding="utf-8")}
