"""Through the command line: every result says what made it, and nothing is lost."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbformat
import pandas as pd
import psutil
import pytest
from filelock import FileLock
from test_panel import BROWSER, FLAGS
from test_reproduce import ATRBM, QUICK, atrbm, empty_machine  # noqa: F401 (a fixture)

from atrbm import AtrbmError, Study
from atrbm.data import simulate
from atrbm.report.tables import Table
from atrbm.reproduce import notebooks

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[1]
REAL_FOLDERS = {name: os.environ.get(name, "") for name in ("ATRBM_DATA", "ATRBM_CACHE")}
ROWS = ["--algorithms", "Random,IEDA", *QUICK]


def own_data(name, **options):
    data = simulate(**{"users": 12, "items": 150, "mean_ratings": 70} | options)
    Path(name).mkdir()
    data.ratings.to_csv(f"{name}/ratings.csv", index=False)
    data.items.assign(tags=data.items.tags.map("|".join)).to_csv(f"{name}/items.csv")


def contents(folder):
    files = [path for path in Path(folder).glob("[!.]*") if path.is_file()]
    return {path.name: path.read_bytes() for path in files}


def runs_by_file(folder):
    runs = json.loads(Path(folder, "record.json").read_bytes())["runs"]
    return {file: run for run in runs for file in run["files"]}


def report(folder="results"):
    return Path(folder, "report.html").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.delenv("ATRBM_STORE")
        own_data("alpha")
        assert atrbm("reproduce", "alpha", "--only", "04,05", *ROWS) == 0
    return folder


@pytest.fixture
def alpha(first_run, tmp_path):
    """The files in results/ after a run of notebooks 04 and 05 on the folder alpha."""
    shutil.copytree(first_run, tmp_path, dirs_exist_ok=True)
    return contents("results")


def test_another_study_sets_the_first_aside_with_its_record(alpha, capsys):
    own_data("beta", seed=1)
    assert atrbm("reproduce", "beta", "--only", "05", "--set", "seed=7", *ROWS) == 0
    assert "beta" in report() and "alpha" not in report() and "Table III" not in report()
    runs = runs_by_file("results")
    assert set(runs) == set(contents("results")) - {"record.json"}
    assert {(run["seed"], *run["data"]) for run in runs.values()} == {(7, "beta")}

    (aside,) = Path("results/earlier").iterdir()
    assert contents(aside) | {"record.json": b""} == alpha | {"record.json": b""}
    assert list(runs_by_file(aside)["table3.csv"]["data"]) == ["alpha"]
    assert f"{aside}: the earlier results on alpha" in capsys.readouterr().err


def test_the_users_work_is_kept_and_never_read_and_older_results_are_marked(alpha, capsys):
    record = Path("results/record.json")
    record.write_text(
        record.read_text().replace(runs_by_file("results")["table3.csv"]["date"], "2020-02-02")
    )
    strangers = {"claims_2024.html": "STRANGER", "fig7.png": "x", "track_record.json": "[1]"}
    edited = {
        "table2.tex": "mine",
        "05_baselines.ipynb": alpha["05_baselines.ipynb"].decode() + " ",
    }
    for name, text in (strangers | edited).items():
        Path("results", name).write_text(text, encoding="utf-8")
    assert atrbm("reproduce", "alpha", "--only", "05", *ROWS) == 0

    (aside,) = Path("results/earlier").iterdir()
    assert contents(aside) == {name: text.encode() for name, text in edited.items()}
    assert all(Path("results", name).read_text() == text for name, text in strangers.items())
    assert "table2.tex, 05_baselines.ipynb" in capsys.readouterr().err
    assert "STRANGER" not in report() and "<img" not in report()

    table2, table3 = report().split('<h2 id="part-05">')[1].split('<h2 id="part-04">')
    command = (
        "atrbm reproduce alpha --set n_runs=1 --algorithms Random,IEDA --only 04 --out results"
    )
    assert "Not computed by this run. Made on 2020-02-02" in table3 and command in table3
    assert "Not computed" not in table2 and "too few to test" in table2
    assert runs_by_file("results")["table3.csv"]["date"] == "2020-02-02"


def test_a_locked_file_changes_nothing_and_the_new_results_are_kept(alpha, monkeypatch):
    def unless_locked(source, target):
        if Path(target) == Path("results/table2.csv"):
            raise PermissionError(13, "Permission denied", str(source), None, str(target))
        return replace(source, target)

    replace = os.replace
    monkeypatch.setattr(os, "replace", unless_locked)
    message = atrbm("reproduce", "alpha", "--only", "05", "--set", "seed=7", *ROWS)
    assert "cannot replace table2.csv" in message and "unpublished" in message
    assert contents("results") == alpha and not Path("results/earlier").exists()
    assert runs_by_file("results/unpublished")["table2.csv"]["seed"] == 7


def test_notebooks_that_save_into_one_folder_at_once_take_turns():
    study, names = Study("simulated", "out"), ["first", "second", "third"]
    Path("out").mkdir(exist_ok=True)
    with ThreadPoolExecutor(len(names)) as pool:
        with FileLock("out/.lock"):
            saves = [pool.submit(study.save, name, pd.DataFrame({"x": [name]})) for name in names]
            time.sleep(1)
            assert not any(save.done() for save in saves) and not contents("out")
        for save in saves:
            save.result()
    assert set(runs_by_file("out")) == {f"{name}.csv" for name in names}
    assert all(Path(f"out/{name}.csv").read_text() == f"x\n{name}\n" for name in names)


def test_a_save_does_not_wait_for_a_whole_run(monkeypatch):
    monkeypatch.setattr("atrbm.report.folder.SAVE_WAITS_SECONDS", 0.1)
    study = Study("simulated", "out")
    Path("out").mkdir(exist_ok=True)
    with ThreadPoolExecutor() as pool, FileLock("out/.lock"):
        refusal = pool.submit(study.save, "first", pd.DataFrame({"x": [1]})).exception()
    assert isinstance(refusal, AtrbmError) and "another run is writing to out" in str(refusal)
    assert not contents("out")


def test_a_studys_own_folder_is_kept_and_set_aside_like_the_rest(tmp_path):
    def save(seed, value):
        Study("simulated", "out", seed=seed).save("claims/fit", pd.DataFrame({"x": [value]}))

    save(0, 1)
    Path("out/claims/mine.csv").write_text("mine")
    save(1, 2)
    (aside,) = Path("out/earlier").iterdir()
    assert contents(aside / "claims") == {"fit.csv": b"x\n1\n"}
    assert contents("out/claims") == {"fit.csv": b"x\n2\n", "mine.csv": b"mine"}
    assert runs_by_file(aside)["claims/fit.csv"]["seed"] == 0
    for name in ("../up", "a/b/c", str(tmp_path / "root")):
        with pytest.raises(AtrbmError, match="FOLDER/NAME"):
            Study("simulated", "out").save(name, pd.DataFrame())


def test_other_results_of_the_same_study_are_set_aside_whatever_made_them():
    from matplotlib.figure import Figure

    def save(value, seconds):
        study, figure = Study("simulated", "out"), Figure(figsize=(1, 1))
        figure.suptitle(f"{value}")
        study.save("numbers", pd.DataFrame({"x": [value], "fit_seconds": [seconds]}))
        study.save("picture", figure)
        study.save("constant", Table("", ["x", "Time(s)"], [["0", str(seconds)]]))
        study.save("table", Table("", ["x"], [[str(value)]]))

    save(1, seconds=5)
    save(1, seconds=6)
    assert not Path("out/earlier").exists()
    save(2, seconds=7)
    numbers, picture, table = map(contents, sorted(Path("out/earlier").iterdir()))
    assert numbers["numbers.csv"] == b"x,fit_seconds\n1,6\n" and len(numbers) == 2
    assert set(picture) == {"picture.png", "picture.pdf", "record.json"} and "table.tex" in table


@pytest.mark.parametrize("out", ["run{1}", "{out} [a] $HOME }{ 100%"])
def test_a_folders_name_is_no_format_string(out):
    assert atrbm("reproduce", "simulated", "--only", "04", "--out", out, *ROWS) == 0
    assert {"04_eda.ipynb", "table3.csv"} <= set(contents(out)) and contents(f"{out}/.store")
    assert [path.name for path in Path().iterdir()] == [out]


def test_a_folder_that_papermill_reads_as_a_number_is_found_or_the_cause_is_named():
    own_data("007")
    own_data("1.10")
    assert [Study(number).datasets[0].name for number in (7, 1.1)] == ["007", "1.10"]
    own_data("7")
    for parameters in ({"dataset": 7}, {"dataset": 8}, {"dataset": "simulated", "out": 7}):
        with pytest.raises(AtrbmError, match=r"as a number.* -r (dataset|out) NAME"):
            Study(**parameters)


def test_the_command_decides_and_not_a_saved_notebook(monkeypatch, tmp_path):
    def saved_with(line, cell):
        notebook = nbformat.read(ROOT / "notebooks/04_eda.ipynb", 4)
        notebook.cells[cell].source += f"\n{line}"
        nbformat.write(notebook, "04_eda.ipynb")

    monkeypatch.setattr(notebooks, "shipped", lambda _: tmp_path)
    saved_with("dataset, seed, users = 'kindle', 9, 'all'", cell=1)
    assert atrbm("reproduce", "--offline", "--only", "04", *ROWS) == 0
    run = runs_by_file("results/simulated")["table3.csv"]
    assert (list(run["data"]), run["seed"], run["users"]) == (["simulated"], 0, None)
    assert pd.read_csv("results/simulated/table3.csv").users.tolist() == [1]

    saved_with(
        "seed = 9; study = atrbm.Study(dataset, out, seed=seed, algorithms=algorithms)", cell=2
    )
    assert "other data, seed or settings" in atrbm("reproduce", "--offline", "--only", "04", *ROWS)


def test_fresh_deletes_only_the_stores_own_pieces(alpha, monkeypatch):
    shutil.copytree("results/.store", "scratch")
    Path("scratch/mine.parquet").write_text("mine")
    monkeypatch.setenv("ATRBM_STORE", "scratch")
    assert len(contents("scratch")) > 1
    assert atrbm("reproduce", "alpha", "--only", "01", "--fresh") == 0
    assert contents("scratch") == {"mine.parquet": b"mine"}


def test_what_a_later_notebook_would_refuse_is_refused_before_any_work():
    own_data("tiny", users=3, mean_ratings=20)
    assert "at least 100 ratings" in atrbm("reproduce", "tiny", "--only", "05,08")
    assert not Path("results").exists()


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_a_stopped_run(stop):
    sleeper = "import atrbm, os, time\nclass M(atrbm.Model):\n    def learn(self, data):\n"
    Path("m.py").write_text(sleeper + "        open(f'{os.getpid()}.busy', 'w'); time.sleep(300)\n")
    options = "reproduce simulated --only 05 --algorithms IEDA --model m.py:M --jobs 2"
    with subprocess.Popen([*ATRBM, *options.split()]) as run:
        while run.poll() is None and len(list(Path().glob("*.busy"))) < 2:
            time.sleep(0.1)
        family = psutil.Process(run.pid).children(recursive=True)
        run.send_signal(stop)

    def running():
        return [p for p in family if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]

    for _ in range(100):
        time.sleep(0.1 if running() else 0)
    survivors = running()
    for process in survivors:
        process.kill()
    assert len(family) >= 3 and survivors == [] and run.returncode


def test_without_a_library_its_rows_say_not_run_and_why(tmp_path):
    for name in ("jax", "implicit"):  # the first is needed by tests alone
        Path(f"{name}.py").write_text("raise ImportError")
    options = ["reproduce", "simulated", "--only", "05", *QUICK]
    subprocess.run([*ATRBM, *options], env=os.environ | {"PYTHONPATH": str(tmp_path)}, check=True)
    assert re.search("BPRMF: not run, because (the library )?implicit", report())
    assert len(pd.read_csv("results/table2.csv")) == 7


def test_an_rbm_trains_where_numba_has_nowhere_to_cache():
    code = """
import numba.core.caching
numba.core.caching.CacheImpl._locator_classes = []  # as when no folder can be written to
import atrbm
assert atrbm.AtRBM().fit([[1, 0]] * 9).fitness([[1, 0], [0, 1]]).argmax() == 0
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.real_data
@pytest.mark.skipif(not BROWSER, reason="no chromium on PATH: the report is not seen in a browser")
def test_the_report_of_a_clone_in_half_a_laptop_screen(monkeypatch):
    playwright = pytest.importorskip("playwright.sync_api")
    not_in_a_clone = shutil.ignore_patterns(".*", "earlier", "*.ipynb", "report.html")
    shutil.copytree(ROOT / "figures", "figures", ignore=not_in_a_clone)
    for name, value in REAL_FOLDERS.items():
        monkeypatch.setenv(name, value)
    assert atrbm("reproduce", "--only", "01", "--out", "figures") == 0
    assert not Path("figures/earlier").exists()
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=BROWSER, args=FLAGS)
        page = browser.new_page(viewport={"width": 720, "height": 900})
        page.goto(Path("figures/report.html").resolve().as_uri())
        text = page.inner_text("body")
        assert text.index("does not hold") < text.index("The paper prints") < text.index("Contents")
        assert "atrbm reproduce --only 07 --out figures" in text and "times as fast" in text
        assert page.evaluate("document.body.scrollHeight") < 6000
        assert page.evaluate("document.documentElement.scrollWidth") == 720
        row = page.locator("tr", has_text="0.0375*").first
        assert row.locator("td", has_text="0.583*").bounding_box()["x"] < 660
        page.set_viewport_size({"width": 400, "height": 900})
        left = row.locator("td").first.bounding_box()["x"]
        assert (
            row.evaluate(
                "row => (row.closest('div').scrollLeft = 99, row.closest('div').scrollLeft)"
            )
            == 99
        )
        assert row.locator("td").first.bounding_box()["x"] == pytest.approx(left, abs=1)
        browser.close()
