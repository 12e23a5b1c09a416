"""report.html: everything in an output folder, on one page that needs no other file."""

import base64
import json
from collections.abc import Iterable
from pathlib import Path

import jinja2

from atrbm.files import write_text

# Heading → the files under it. Tables are the HTML that `Table.save` keeps beside the Markdown.
SECTIONS = {
    "Verdicts on the paper's claims": ["claims.html", "claims.png"],
    "Tables": ["table2.html", "table3.html", "table2_random_users.html"],
    "Figures": ["fig?.png"],
    "All users, and other readings of the paper": ["claims_*.html", "claims_*.png"],
    "Collaborative-filtering RBMs": ["collaborative*.html", "collaborative*.png"],
    "Closed-loop search (hybrid is ours, not the paper's)": [
        "closed_loop*.html",
        "closed_loop*.png",
    ],
}


def write_report(path: Path, files: Iterable[Path]) -> None:
    """Of two files with one name, the later counts."""
    newest = {file.name: file for file in files}

    def matching(pattern: str) -> list[Path]:
        return [newest[name] for name in sorted(newest) if Path(name).match(pattern)]

    def part(file: Path) -> dict[str, str]:
        if file.suffix == ".png":
            return {"name": file.stem, "image": base64.b64encode(file.read_bytes()).decode()}
        return {"table": file.read_text(encoding="utf-8")}

    sections = {
        heading: [part(file) for pattern in patterns for file in matching(pattern)]
        for heading, patterns in SECTIONS.items()
    }
    records = {f.name: json.loads(f.read_text(encoding="utf-8")) for f in matching("*record.json")}
    pages = jinja2.Environment(loader=jinja2.PackageLoader("atrbm.report", ""), autoescape=True)
    write_text(path, pages.get_template("page.html").render(sections=sections, records=records))
