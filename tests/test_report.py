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
from atrbm.report import figures, lessons, paper_tables, style
from atrbm.report.tables import Section, Table, csv_text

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
    lessons.tag_bars(pd.DataFrame({"x": 1}, NASTY), "share", NASTY[-1])
    style.save(plt.gcf(), tmp_path, "bars")  # "$\frac$" would raise
    assert [label.get_text() for label in plt.gca().get_xticklabels()] == NASTY
    plt.close("all")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no pdflatex")
def test_latex_tables_compile_as_they_are(paper, tmp_path):
    paper_tables.publish(paper.table2, tmp_path, "table2")
    TABLE.save(tmp_path, "nasty")
    inputs = "".join(rf"\input{{{file.name}}}" for file in tmp_path.glob("*.tex"))
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "all.tex").write_text(preamble + inputs + r"\end{document}")
    subprocess.run(["pdflatex", "-halt-on-error", "all.tex"], cwd=tmp_path, check=True)
    assert r"$\pm$" in (tmp_path / "table2.tex").read_text()


def test_printed_numbers_stand_only_beside_their_own_data(paper):
    rows = paper_tables.side_by_side(paper.table2, "").rows
    ours, theirs = [row for row in rows if row[0] == "AtRBM"][:2]
    assert ours[5:] == ["–"] * 4
    assert theirs[1:] == [*["not run"] * 4, "1.015", "0.0375*", "0.583*", "1.136"]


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
