"""The command line, as a user runs it: bad input, whole runs, and runs that go wrong."""

import json
import os
import subprocess
import sys
import time

import nbformat
import pandas as pd
import pytest
from filelock import FileLock

from atrbm import cli, files
from atrbm.data import simulate
from atrbm.errors import AtrbmError
from atrbm.experiments.paper import TABLE2, TABLE3
from atrbm.reproduce import notebooks
from atrbm.reproduce.notebooks import Kernels

ATRBM = [sys.executable, "-m", "atrbm"]
QUICK = ["--set", "n_runs=1", "--jobs", "1"]
HAS_IMPLICIT = sys.version_info < (3, 15)


@pytest.fixture(autouse=True)
def empty_machine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ATRBM_STORE")
    monkeypatch.setenv("ATRBM_DATA", str(tmp_path / "no data"))
    monkeypatch.setenv("ATRBM_CACHE", str(tmp_path / "cache"))


def atrbm(*arguments):
    """The exit status, or the message that the command exits with."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stop:
        patch.setattr(sys, "argv", ["atrbm", *arguments])
        cli.main()
    return stop.value.code


@pytest.fixture
def earlier(tmp_path):
    """An output folder that holds results, and a check that they are still whole."""
    (tmp_path / "results").mkdir()
    (tmp_path / "results/table3.csv").write_text("real")
    yield tmp_path / "results"
    assert (tmp_path / "results/table3.csv").read_text() == "real"


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("netflix", "ml-latest-small"),
        ("kindle", "ratings_Kindle_Store.csv"),
        ("--algorithms AtRMB", "AtRBMIEDA"),
        ("--backend tpu", "numpy, cupy"),
        ("--set epoch=3", "epochs"),
        ("--set energy=dark", "joint, gaussian, free"),
        ("--set epochs=2.5", "whole number"),
        ("--set n_runs=0", "whole number"),
        ("--set epochs", "NAME=VALUE"),
        ("--users some", "heaviest:N"),
        ("--users=", "heaviest:N"),
        ("--algorithms AtRBM(epoch=5)", "epochs"),
        ("--only 12", "01, 02"),
        ("--model mine.py:Mine", "mine.py does not exist"),
    ],
)
def test_bad_input_gets_one_line_that_names_the_choices(arguments, named, tmp_path):
    message = atrbm("reproduce", *arguments.split())
    assert named in message and "\n" not in message
    assert not (tmp_path / "results").exists()


@pytest.mark.slow
def test_cupy_without_a_gpu_is_refused():
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    command = [*ATRBM, "reproduce", "--backend", "cupy"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode and done.stderr.count("\n") == 1
    assert "no working GPU" in done.stderr


@pytest.mark.slow
def test_with_no_data_the_notebooks_run_on_simulated_and_say_so(earlier):
    assert atrbm("reproduce", "--offline", *QUICK) == 0
    out = earlier / "simulated"
    table2 = [row for row in TABLE2 if row != "BPRMF" or HAS_IMPLICIT]
    for name, rows in (("table2", table2), ("table2_random_users", table2), ("table3", TABLE3)):
        table = pd.read_csv(out / f"{name}.csv")
        assert list(table.columns[:5]) == ["dataset", "algorithm", "RMSE", "HR", "MAP"]
        assert list(table.algorithm) == rows and set(table.dataset) == {"simulated"}
        for suffix in ("md", "tex"):
            assert "SIMULATED DATA" in (out / f"{name}.{suffix}").read_text(encoding="utf-8")
    assert len([*out.glob("fig?.png"), *out.glob("fig?.pdf"), *out.glob("0*.ipynb")]) == 14
    report = (out / "report.html").read_text(encoding="utf-8")
    assert report.count("data:image/png") == 4 and "atrbm fetch" in report
    not_run = "BPRMF: not run, because implicit has no wheel for this Python; Python 3.14 runs it."
    assert (not_run in report) != HAS_IMPLICIT
    assert json.loads((out / "record.json").read_bytes())["data"]["simulated"]["users"] == 120


@pytest.mark.slow
def test_own_data_with_no_tags_or_times_and_an_own_model(tmp_path):
    (tmp_path / "R&D $5_to_$10 映画").mkdir()
    ratings = simulate(users=12, mean_ratings=25).ratings.drop(columns="timestamp")
    ratings.to_csv("R&D $5_to_$10 映画/ratings.csv", index=False, header=["Who", "item", "Stars"])
    model = "import atrbm\nclass Mine(atrbm.Model):\n    score = lambda self, q: q.candidates\n"
    (tmp_path / "mine.py").write_text(model)
    options = "--columns user=Who --model mine.py:Mine --algorithms Random,BPRMF,AtRBM,IEDA"
    assert (
        atrbm("reproduce", "R&D $5_to_$10 映画", "--only", "04,05,06", *options.split(), *QUICK)
        == 0
    )
    rows = ["Random", "BPRMF", "Mine"] if HAS_IMPLICIT else ["Random", "Mine"]
    assert list(pd.read_csv("results/table2.csv").algorithm) == rows
    assert list(pd.read_csv("results/table3.csv").algorithm) == ["Mine"]
    report = (tmp_path / "results/report.html").read_text(encoding="utf-8")
    assert "AtRBM: not run, because the items have no tags" in report
    assert "threshold is lowered" in report and "--only 07 --out results" in report
    assert "R&D" not in report and "Kindle" not in report
    assert "printed" not in report.partition("<pre>")[0].lower()
    assert "Fig. 3" in report and "Fig. 4" not in report


@pytest.mark.slow
def test_a_failing_notebook_publishes_nothing(earlier, tmp_path):
    (tmp_path / "bad.py").write_text("import atrbm\nclass Bad(atrbm.Model):\n    pass\n")
    options = "--only 01,05 --algorithms IEDA --model bad.py:Bad"
    assert "05_baselines stopped" in atrbm("reproduce", "simulated", *options.split(), *QUICK)
    assert {path.name for path in earlier.glob("[!.]*")} == {
        "table3.csv",
        "failed_05_baselines.ipynb",
    }


@pytest.mark.slow
def test_a_killed_run_leaves_earlier_results_and_the_next_one_recovers(earlier):
    options = ["reproduce", "simulated", "--algorithms", "IEDA", *QUICK]
    with subprocess.Popen([*ATRBM, *options, "--only", "04,06"]) as run:
        while run.poll() is None and not (earlier / ".running/table3.csv").exists():
            time.sleep(0.05)
        run.kill()
    assert run.returncode and list(earlier.glob(".store/*.parquet"))
    assert atrbm(*options, "--only", "01") == 0
    assert not (earlier / ".running").exists()


@pytest.mark.slow
def test_a_notebook_inherits_neither_names_nor_patches_from_the_one_before(tmp_path):
    cells = [
        "import os, atrbm; name = 1; print(os.getpid())",
        "assert 'name' not in dir(); import os, atrbm; atrbm.AtRBM.energy = 0; print(os.getpid())",
        "import os, atrbm; assert atrbm.AtRBM.energy; print(os.getpid())",
    ]
    processes, source, result = [], tmp_path / "01_in.ipynb", tmp_path / "out.ipynb"
    with Kernels(tmp_path / "store") as kernels:
        for cell in cells:
            notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell)])
            notebook.metadata.language_info = {"name": "python"}
            nbformat.write(notebook, source)
            kernels.execute(source, {}, result, tmp_path, tmp_path)
            processes.append(nbformat.read(result, 4).cells[0].outputs[0].text)
        notebook.cells[0].source = "import os; os._exit(1)"
        nbformat.write(notebook, source)
        with pytest.raises(AtrbmError, match="was killed"):
            kernels.execute(source, {}, result, tmp_path, tmp_path)
    assert processes[0] == processes[1] != processes[2]


def test_a_second_run_into_one_folder_is_refused(earlier):
    with FileLock(earlier / ".lock"):
        assert "another run" in atrbm("reproduce", "simulated")


def test_an_output_folder_that_cannot_be_made(earlier):
    assert "table3.csv" in atrbm("reproduce", "simulated", "--out", "results/table3.csv/x")


def test_a_full_disk_leaves_the_old_file(earlier):
    with pytest.raises(OSError, match="space"), files.replacing(earlier / "table3.csv") as file:
        file.write_text("half")
        raise OSError(28, "No space left on device")
    assert [path.name for path in earlier.iterdir()] == ["table3.csv"]


@pytest.mark.slow
def test_plain_papermill_refuses_a_misspelt_parameter():
    command = [
        sys.executable,
        "-m",
        "papermill",
        notebooks.find()[0],
        "out.ipynb",
        "-p",
        "datset",
        "x",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode and "unknown parameter 'datset'" in done.stderr


def test_a_notebook_is_given_just_the_parameters_that_it_declares():
    lesson, table = (notebooks._declared(nbformat.read(p, 4)) for p in notebooks.find(["1", "5"]))
    assert lesson == {"dataset", "seed", "settings", "columns"} and {"model", "users"} < table


@pytest.mark.parametrize("path", notebooks.find(everything=True), ids=lambda path: path.stem)
def test_papermill_can_read_every_parameter(path):
    import papermill

    assert set(papermill.inspect_notebook(path)) == notebooks._declared(nbformat.read(path, 4))


def test_copying_the_notebooks_keeps_edited_ones(tmp_path):
    (tmp_path / "01_data.ipynb").write_text("mine")
    assert atrbm("notebooks", ".") == 0
    assert "another --out" in atrbm("reproduce", "simulated", "--out", ".")
    assert (tmp_path / "01_data.ipynb").read_text() == "mine"
    assert nbformat.read("09_search.ipynb", 4).cells


@pytest.mark.slow
def test_output_into_a_file_is_utf8_under_a_windows_code_page(tmp_path):
    (tmp_path / "ratings.csv").write_text("user,item,rating\na,Ł,5\nb,x,2\n", encoding="utf-8")
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    for command, letter in (("inspect .", "≥"), ("recommend . --user b --csv", "Ł")):
        assert (
            letter in subprocess.check_output([*ATRBM, *command.split()], env=environment).decode()
        )


def test_compare(tmp_path, capsys):
    for name, sign in (("v1", "+"), ("v2", "-")):
        body = f"    k: int = 1\n    score = lambda self, q: {sign}(q.candidates % self.k)\n"
        (tmp_path / f"{name}.py").write_text(f"import atrbm\nclass M(atrbm.Model):\n{body}")
    models = ["Random", "v1.py:M(k=7)", "v2.py:M(k=7)", "AtRBM(epochs=[1, 2])"]
    options = ["--users", "random:12", "--out", "out", "--label", "tab:x", "--lists", *QUICK]
    assert atrbm("compare", "simulated", *models, *options) == 0
    labels = ["Random", "M(k=7) in v1.py", "M(k=7) in v2.py", "tuned AtRBM(epochs=[1, 2])"]
    assert list(pd.read_csv("out/comparison.csv").algorithm) == labels
    said = capsys.readouterr().out
    assert all(text in said for text in [*labels, "epochs=2", "12 users drawn at random, 1 run"])
    assert "add --out" in atrbm("compare", "simulated", "RBM", "--lists")
    assert "ranking, search" in atrbm("compare", "simulated", "RBM", "--protocol", "rank")


def test_inspect_and_recommend(capsys):
    assert atrbm("inspect", "simulated") == 0
    assert "1,900" in capsys.readouterr().out
    assert atrbm("recommend", "simulated", "--like", "Item 7", "--csv") == 0
    assert len(capsys.readouterr().out.splitlines()) == 11
    assert "Item 7" in atrbm("recommend", "simulated", "--like", "Itme 7")
