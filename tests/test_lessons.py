"""The notebooks stay true, and keep running, when the reader changes something."""

import ast
import inspect
import re
from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
import pytest
from nbclient import NotebookClient

import atrbm
from atrbm.data import simulate

NOTEBOOKS = sorted(Path(__file__).parents[1].glob("notebooks/*.ipynb"))
OTHER_READINGS = {
    "liked": "user_mean", "ap": "liked", "stars": "line", "top_n": 4, "generations": 3,
    "epochs": 4, "pace": "gentle", "hidden_ratio": 0.8, "hidden_units": "binary",
    "probability": "printed", "energy": "free", "refit": "always", "population": 9,
}  # fmt: skip


def code(path):
    return [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


def run(number, tmp_path, **parameters):
    """Every cell and then the set-up again, in this process. Returns the notebook's names."""
    first, set_up, *others = code(NOTEBOOKS[number - 1])
    names = {"__name__": "notebook"}
    exec(first, names)
    quick = {"out": tmp_path, "jobs": 1, "n_runs": 1, "algorithms": "Random,RBM,AtRBM,AtRBMIEDA"}
    names |= {name: value for name, value in (quick | parameters).items() if name in names}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plt, "show", lambda: plt.close("all"))
        for cell in (set_up, *others, set_up):
            exec(cell, names)
    return names


def other_data(kind):
    data = simulate(users=12, items=250, tags=30, mean_ratings=70, seed=3)
    ratings = data.ratings.assign(rating=20 * data.ratings.rating)
    if kind == "clicks":
        ratings = ratings.drop(columns="rating")
    return atrbm.Dataset.from_frames(ratings, data.items, name="books", kind=kind)


@pytest.mark.slow
@pytest.mark.parametrize("number", range(1, 7))
@pytest.mark.parametrize(
    ("kind", "settings"),
    [("stars", OTHER_READINGS), ("clicks", {"energy": "gaussian", "projection": "tied"})],
)
def test_lessons_equal_the_package_on_other_data_and_readings(
    number, kind, settings, tmp_path, capsys
):
    names = run(number, tmp_path, dataset=other_data(kind), settings=settings, seed=5)
    said = capsys.readouterr().out
    assert "books" in said and not re.search(r"MovieLens|ml-latest|\bnan\b", said)
    if kind == "stars" and number == 3:
        assert len(names["best"]) == 4
        line = names["listed"].predicted
        assert not line.round(6).equals((100 * names["listed"].fitness).round(6))
    if kind == "stars" and number == 4:
        assert [len(top) for top in names["lists"]] == [4, 4, 4]


@pytest.mark.slow
@pytest.mark.real_data
def test_02_reports_a_poor_fit_as_poor(tmp_path, capsys):
    names = run(2, tmp_path, dataset="cds-20core")
    widest = names["gaps"].abs().max()
    assert widest > 0.05 and f"to within {widest:.3f}" in capsys.readouterr().out


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.name)
def test_a_notebook_uses_its_parameters_and_never_overwrites_one(path):
    def assigned(source):
        nodes = ast.walk(ast.parse(source))
        return {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}

    first, set_up, *others = code(path)
    parameters = assigned(first)
    assert parameters <= set(inspect.signature(atrbm.Study).parameters)
    assert all(f"{name}={name}" in set_up for name in parameters - {"dataset"})
    assert not parameters & assigned("\n".join([set_up, *others]))
    text = "\n".join(cell.source for cell in nbformat.read(path, 4).cells)
    assert "\n## Answer\n" in text and re.search(r"runs in about \d+ (seconds|minutes)", text)


@pytest.mark.slow
def test_a_progress_bar_leaves_nothing_in_a_notebook(monkeypatch):
    monkeypatch.delenv("ATRBM_PROGRESS_TO_STDERR")
    source = """
import time
from atrbm.experiments.progress import progress
with progress("work", 2) as advance:
    time.sleep(1.1)
    advance(1)
"""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])
    (output,) = NotebookClient(notebook).execute().cells[0].outputs
    assert output.data == {"text/plain": ""}
