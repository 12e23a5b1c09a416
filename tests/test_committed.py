"""What is committed agrees with itself: notebooks, figures/, the README and the docs."""

import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest

import atrbm
from atrbm.experiments.paper import Paper

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
# For the rows that libraries train in float32: about three standard errors of a ten-run mean.
TOLERANCE = {"RMSE": 0.02, "HR": 0.06, "MAP": 0.05}


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.name)


def code(path):
    return [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


@each(NOTEBOOKS)
def test_notebooks_are_executed_on_real_data_with_their_own_parameters(path):
    cells = code(path)
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert not any("injected-parameters" in cell.metadata.tags for cell in cells)
    text = path.read_text(encoding="utf-8")
    assert "ml-latest-small, cds-20core" in text
    assert not re.search(r'[" ]/(home|root|tmp|work|Users)/', text)


@each(NOTEBOOKS[6:])
def test_small_executions_have_the_notebooks_code(path):
    small = code(ROOT / "tests/notebooks" / path.name)
    sources = [cell.source for cell in small if "injected-parameters" not in cell.metadata.tags]
    assert sources == [cell.source for cell in code(path)]


@pytest.mark.slow
@pytest.mark.real_data
def test_committed_tables_match_a_new_run(tmp_path):
    paper = Paper(atrbm.Study(out=tmp_path))
    for name in ("table2", "table2_random_users", "table3"):
        committed, new = pd.read_csv(ROOT / f"figures/{name}.csv"), getattr(paper, name).rows
        if sys.version_info >= (3, 15):  # implicit has no wheel
            committed = committed.query("algorithm != 'BPRMF'").reset_index(drop=True)
        assert list(committed.algorithm) == list(new.algorithm)
        loose = committed.algorithm.isin(["BPRMF", "ConvMF", "ATRank"])
        for metric, share in TOLERANCE.items():
            # On another processor a float32 fit is as if from another seed. The mean of ten such
            # has a standard error of 0.45 sd against ours.
            allowed = (share * committed[metric]).clip(1.35 * committed[f"{metric}_sd"])
            allowed = allowed.where(loose, 1e-5 * committed[metric])
            assert new[metric].isna().equals(committed[metric].isna())
            assert not ((new[metric] - committed[metric]).abs() > allowed).any(), (name, metric)


@each(PAGES)
def test_quoted_tables_match_figures(path):
    text = path.read_text(encoding="utf-8")
    assert runpy.run_path(ROOT / "tools/refresh.py")["requoted"](text) == text


def test_the_readmes_headlines_match_figures():
    readme = " ".join(PAGES[0].read_text(encoding="utf-8").split())
    row = pd.read_csv(ROOT / "figures/table2.csv").query("algorithm == 'AtRBM'").iloc[0]
    assert f"HR {row.HR:.4f} and MAP {row.MAP:.2f}" in readme
    ladder = pd.read_csv(ROOT / "figures/follow_up/ladder.csv").drop_duplicates("algorithm")
    ours, papers = ladder.set_index("algorithm").precision[["CrowdRBM", "AtRBM"]]
    assert f"precision of {ours:.3f}, AtRBM {papers:.3f}" in readme

    pairs = pd.read_csv(ROOT / "figures/claims/comparisons.csv").query("metric == 'precision'")
    supervised = pairs[pairs.rival.isin(["BPRMF", "ConvMF", "ATRank"])]
    assert len(supervised) == 6 and supervised.high.max() < 0
    assert pairs[pairs.claim.str.match("[23]")].p_small_holm.max() < 0.05


def test_only_the_papers_results_stand_at_the_top_of_figures():
    record = json.loads((ROOT / "figures/record.json").read_bytes())
    files = [name for run in record["runs"] for name in run["files"] if "/" not in name]
    kinds = r"(scores_)?table[23].*|fig[1-4]\..*|claims\..*|report\.html|.*\.ipynb"
    assert len(files) > 20 and all(re.fullmatch(kinds, name) for name in files)


@each(PAGES)
def test_links_lead_to_files(path):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", path.read_text(encoding="utf-8"))
    assert [target for target in targets if not (path.parent / target).exists()] == []


def examples(path):
    return re.findall(r"^```python\n(.*?)^```", path.read_text(encoding="utf-8"), re.S | re.M)


@each([page for page in PAGES if examples(page)])
@pytest.mark.slow
def test_examples_run(path, tmp_path):
    """A block whose first line is `# NAME.py` is saved under that name; the others are run."""
    script = []
    for block in examples(path):
        if name := re.match(r"# (\w+\.py)\n", block):
            (tmp_path / name[1]).write_text(block, encoding="utf-8")
        else:
            script.append(block)
    environment = os.environ | {"MPLBACKEND": "agg"}
    subprocess.run(
        [sys.executable, "-c", "\n".join(script)], cwd=tmp_path, env=environment, check=True
    )
