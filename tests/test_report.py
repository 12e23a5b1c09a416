"""Tables and plots: labels, and users' text that must stay text."""

import csv
import html
import io
import re
import shutil
import subprocess
from dataclasses import replace

import matplotlib.pyplot as plt
import mistune
import pandas as pd
import pytest

import atrbm
from atrbm.experiments.paper import Paper
from atrbm.experiments.statistics import Effect
from atrbm.report import figures, paper_tables, words
from atrbm.report.tables import Section, Table, csv_text
from atrbm.studies.lessons import report as lessons

NASTY = ["=1+1", "<b>", "50% & $x_1$", r"a|b \input{x} #^~", "[x](y) *z* `w`", r"$\frac$"]
TABLE = Table(NASTY[2], ["a"], [Section(NASTY[1]), *([text] for text in NASTY)], NASTY)


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    return Paper(atrbm.Study("simulated", out, n_runs=2, algorithms="Popularity,AtRBM", jobs=1))


@pytest.mark.parametrize("page", [TABLE.html(), mistune.html(TABLE.markdown())], ids=["html", "md"])
def test_text_stays_text_on_a_page(page):
    cells = [re.sub("</?span>", "", cell) for cell in re.findall("<td>(.*?)</td>", page)]
    assert [html.unescape(cell) for cell in cells[-len(NASTY) :]] == NASTY
    assert not any("<" in cell for cell in cells[-len(NASTY) :])


def test_a_spreadsheet_runs_no_text_and_numbers_stay_numbers():
    text = csv_text(pd.DataFrame({"user": ["=1+1", "@x", "ok"], "effect": [-1.5, 0, 1]}))
    assert list(csv.reader(io.StringIO(text)))[1:] == [["'=1+1", "-1.5"], ["'@x", "0"], ["ok", "1"]]


def test_plots_do_not_read_text_as_mathematics(tmp_path):
    lessons.tag_bars(pd.DataFrame({"x": 1}, NASTY), "share", "films $5_to_$10")
    plt.savefig(tmp_path / "bars.png")  # "$\frac$" would raise
    assert [label.get_text() for label in plt.gca().get_xticklabels()] == NASTY
    plt.close("all")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no pdflatex")
def test_latex_tables_compile_as_they_are(paper, tmp_path):
    (tmp_path / "table2.tex").write_text(paper_tables.side_by_side(paper.table2, "II").latex())
    (tmp_path / "nasty.tex").write_text(TABLE.latex())
    inputs = "".join(rf"\input{{{file.name}}}" for file in tmp_path.glob("*.tex"))
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "all.tex").write_text(preamble + inputs + r"\end{document}")
    subprocess.run(["pdflatex", "-halt-on-error", "all.tex"], cwd=tmp_path, check=True)
    assert r"$\pm$" in (tmp_path / "table2.tex").read_text()


def test_printed_numbers_stand_only_beside_their_own_data(paper):
    table = paper_tables.side_by_side(paper.table2, "")
    assert "printed" not in table.markdown().lower()
    assert (
        table.rows[-1]
        == "The paper's MovieLens-latest-small, Kindle_Store and CDs_and_Vinyl: not run."
    )

    name = "ml-latest-small"
    as_movielens = paper.table2._replace(
        rows=paper.table2.rows.assign(dataset=name), users={name: "two"}, not_run={name: []}
    )
    row = paper_tables.side_by_side(as_movielens, "").rows[2]
    assert [row[0], *row[2::2]] == ["AtRBM", "1.015", "0.0375*", "0.583*", "1.136"]
    (said,) = paper_tables.findings(as_movielens, "Table II", "AtRBM")
    assert said.endswith("The paper prints 0.583 for AtRBM, in place 3 of 8.")


def test_two_runs_promise_no_stars_and_fewer_users_are_counted(paper):
    notes = " ".join(paper_tables.side_by_side(paper.table2, "").notes)
    assert "too few to test" in notes and "Mann" not in notes and "of the 10 users" not in notes
    (note,) = paper_tables.users_notes(paper.table2.rows.assign(HR_users=8))
    assert "8 of the 10 users" in note


@pytest.mark.parametrize(
    ("logs", "text"),
    [
        ((1.785, 1.7, 1.87), "61 times as fast [50, 74]"),
        ((-0.3, -0.4, -0.2), "2.0 times as slow [1.6, 2.5]"),
    ],
)
def test_a_ratio_of_times_is_said_in_words(logs, text):
    assert words.times(Effect(*logs, 0, 5), "fast", "slow") == text


def test_a_small_bound_keeps_its_sign():
    assert words.interval(Effect(0.0016, -0.000018, 0.0032, 1, 5)) == "+0.0016 [−0.00002, +0.0032]"


@pytest.mark.filterwarnings("error")
def test_any_script_is_drawn_without_boxes(tmp_path):
    """Matplotlib warns of each letter that it draws as a box."""
    lessons.tag_bars(
        pd.DataFrame({"映画": 1}, ["喜剧", "Łąka", "\u0378"]), "share", "電影 $5_to_$10"
    )
    for ending in ("png", "pdf"):
        plt.savefig(tmp_path / f"bars.{ending}")
    assert plt.gca().get_xticklabels()[1].get_text() == "Łąka"
    assert plt.gcf().get_suptitle().startswith(("電影", r"\u96fb\u5f71"))
    plt.close("all")


@pytest.mark.slow
def test_the_papers_own_data_sets_take_the_papers_places(tmp_path):
    study = atrbm.Study("simulated", tmp_path, n_runs=1, algorithms="AtRBM,IEDA", jobs=1)
    names = ["ml-latest-small", "cds", "kindle"]
    study.datasets = [replace(study.datasets[0], name=name, source=name) for name in names]
    study.experiments = [study.experiment(data) for data in study.datasets]
    paper = Paper(study)
    captions = [curves.caption for curves in (paper.figure2, paper.figure3, paper.figure4)]
    assert [caption.split(",")[0] for caption in captions] == ["kindle", "kindle", "cds"]
    assert "kindle" in figures.by_generation(paper.figure2, 2, ["HR", "MAP"]).get_suptitle()
    (row,) = paper_tables.paper_layout(paper.table2, "").rows
    assert len(row) == 13 and "not run" not in row
    plt.close("all")
