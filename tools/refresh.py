"""After `make all`: bring the notebooks, their small copies and the docs' tables up to date."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import nbformat

ROOT = Path(__file__).parents[1]
QUOTED = re.compile(r"(<!-- (figures/\S+\.md) -->\n).*?(<!-- end -->)", re.DOTALL)
SMALL = "simulated --only 07,08,09,10 --set n_runs=2 --users random:12 --jobs 1 --algorithms "
SMALL += "Random,Biases,RBM,AtRBM,RBMIGA,RBMIEDA,AtRBMIEDA"


def requoted(text: str) -> str:
    """Each marked table as it stands in figures/."""

    def quote(match: re.Match) -> str:
        return match[1] + (ROOT / match[2]).read_text(encoding="utf-8") + match[3]

    return QUOTED.sub(quote, text)


def adopt(executed: Path, folder: Path, small: bool) -> None:
    """A small copy keeps its parameters and loses its pictures; a full one does the opposite."""
    notebook = nbformat.read(executed, 4)
    notebook.metadata.pop("widgets", None)
    for cell in list(notebook.cells):
        if "injected-parameters" in cell.metadata.tags and small:
            cell.source = re.sub(r'(?m)^out = ".*"$', 'out = "results"', cell.source).strip()
        elif "injected-parameters" in cell.metadata.tags:
            notebook.cells.remove(cell)
        for output in cell.get("outputs", ()) if small else ():
            output.get("data", {}).pop("image/png", None)
    for count, cell in enumerate((c for c in notebook.cells if c.cell_type == "code"), 1):
        for numbered in (cell, *(o for o in cell.outputs if "execution_count" in o)):
            numbered.execution_count = count
    folder.mkdir(exist_ok=True)
    nbformat.write(notebook, folder / executed.name)


if __name__ == "__main__":
    for path in sorted(ROOT.glob("figures/[01]*.ipynb")):
        adopt(path, ROOT / "notebooks", small=False)
    for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        path.write_text(requoted(path.read_text(encoding="utf-8")), encoding="utf-8")
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "atrbm", "reproduce", *SMALL.split(), "--out", out]
        subprocess.run(command, check=True)
        for path in Path(out).glob("[01]*.ipynb"):
            adopt(path, ROOT / "tests/notebooks", small=True)
    subprocess.run([sys.executable, "-m", "ruff", "format", ROOT / "tests/notebooks"], check=True)
