"""Which Python `make` takes, and that the files which name versions agree."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
WANTED = (ROOT / ".python-version").read_text().strip()

# A Python of any version, whose environments hold a copy of it and whose pip only keeps a log.
FAKE_PYTHON = """#!{real} -I
import shutil, sys
from pathlib import Path
sys.executable, sys.version_info = __file__, {version}
match sys.argv[1:]:
    case ["-VV"]:
        print("Python", sys.version_info)
    case ["-c", code]:
        exec(code)
    case ["-m", "venv", "--clear", folder]:
        shutil.rmtree(folder, ignore_errors=True)
        Path(folder, "bin").mkdir(parents=True)
        Path(folder, "pyvenv.cfg").touch()
        shutil.copy(__file__, Path(folder, "bin/python"))
    case ["-m", "pip", "install", *_, what]:
        with open(".venv/installed", "a") as log:
            print("%d.%d" % sys.version_info[:2], what, file=log)
"""


class Machine:
    """A clone, and a PATH with only the Pythons that a test puts there."""

    def __init__(self, folder):
        self.bin, self.clone = folder / "bin", folder / "clone"
        self.bin.mkdir()
        self.clone.mkdir()
        for tool in ("make", "cat", "touch"):
            (self.bin / tool).symlink_to(shutil.which(tool))
        for name in ("Makefile", ".python-version", "pyproject.toml", "constraints.txt"):
            shutil.copy(ROOT / name, self.clone)

    def add(self, name, version):
        (self.bin / name).write_text(FAKE_PYTHON.format(real=sys.executable, version=version))
        (self.bin / name).chmod(0o755)

    def make(self, *arguments):
        command, path = ["make", "install", *arguments], {"PATH": str(self.bin)}
        return subprocess.run(command, cwd=self.clone, env=path, capture_output=True, text=True)

    def installed(self, *arguments):
        assert self.make(*arguments).returncode == 0
        return (self.clone / ".venv/installed").read_text().splitlines()


@pytest.fixture
def machine(tmp_path):
    if os.name == "nt" or not shutil.which("make"):
        pytest.skip("no make")
    return Machine(tmp_path)


def test_make_prefers_the_named_python_and_rebuilds_for_another(machine):
    machine.add("python3", (3, 15, 1))
    assert machine.installed() == machine.installed() == ["3.15 ."]
    machine.add("python3.14", (3, 14, 8))
    assert machine.installed() == machine.installed() == ["3.14 ."]
    assert machine.installed("PYTHON=python3") == ["3.15 ."]


def test_make_rebuilds_an_environment_whose_python_is_gone(machine):
    machine.add("python3", (3, 14, 8))
    machine.make()
    (machine.clone / ".venv/bin/python").unlink()
    assert machine.installed() == ["3.14 ."]
    assert (machine.clone / ".venv/bin/python").exists()


def test_make_works_where_pyenv_lacks_the_named_python(machine):
    machine.add("real", (3, 15, 1))
    shim = f'#!/bin/sh\n[ -f .python-version ] && exit 1\nexec {machine.bin}/real "$@"\n'
    for name in ("python3", "python3.14"):
        (machine.bin / name).write_text(shim)
        (machine.bin / name).chmod(0o755)
    assert machine.installed() == ["3.15 ."]


@pytest.mark.parametrize("version", [(3, 9, 0), (3, 13, 9), None])
def test_an_older_python_or_none_gets_one_line_and_deletes_nothing(machine, version):
    if version:
        machine.add("python3", version)
    (machine.clone / ".venv").mkdir()
    (machine.clone / ".venv/mine").touch()
    done = machine.make()
    (line,) = (done.stdout + done.stderr).splitlines()
    assert done.returncode and "needs Python 3.14 or later" in line
    assert (machine.clone / ".venv/mine").exists()


def test_the_two_cudas_never_share_an_environment(machine):
    machine.add("python3", (3, 14, 8))
    machine.make()
    assert machine.installed("BACKEND=cupy") == ["3.14 .", "3.14 .[gpu]"]
    assert machine.installed("BACKEND=cupy", "CUDA=13") == ["3.14 .[gpu13]"]
    assert machine.installed() == ["3.14 .[gpu13]", "3.14 ."]
    assert machine.installed("BACKEND=cupy") == ["3.14 .[gpu13]", "3.14 ."]  # 13 is remembered
    assert machine.installed("BACKEND=cupy", "CUDA=12") == ["3.14 .[gpu]"]
    assert "must be 12 or 13" in machine.make("BACKEND=cupy", "CUDA=11").stderr


def test_the_compiler_alone_counts_as_a_cuda(machine):
    machine.add("python3", (3, 14, 8))
    machine.make(".venv/with-cuda")
    assert machine.installed("BACKEND=cupy", "CUDA=13") == ["3.14 .[gpu13]"]


def test_every_file_requires_the_same_python():
    assert re.fullmatch(r"3\.\d+", WANTED)
    assert PROJECT["project"]["requires-python"] == f">={WANTED}"
    assert PROJECT["tool"]["mypy"]["python_version"] == WANTED
    assert PROJECT["tool"]["ruff"]["target-version"] == f"py{WANTED.replace('.', '')}"
    assert f"python={WANTED}" in (ROOT / "environment.yml").read_text()
    assert f"Python {WANTED} or later" in (ROOT / "README.md").read_text(encoding="utf-8")


def test_each_lower_bound_is_the_pinned_release():
    pins = dict(re.findall(r"(?m)^(\S+)==(\S+)", (ROOT / "constraints.txt").read_text()))
    extras = PROJECT["project"]["optional-dependencies"].values()
    for texts in [PROJECT["project"]["dependencies"], *extras]:
        for needed in map(Requirement, texts):
            if needed.name != "atrbm":
                (lowest,) = (one.version for one in needed.specifier if one.operator == ">=")
                pinned = Version(pins[needed.name])
                assert pinned in needed.specifier
                assert pinned.release[:2] == (*Version(lowest).release, 0)[:2], needed


RBM_ALONE = """
import sys, numpy as np
from atrbm.rbm import fit_many
fit_many([np.eye(3)])
for name, module in sys.modules.items():
    if name.partition(".")[0] == "atrbm":
        print(module.__file__)
"""


@pytest.mark.slow
def test_rbm_and_all_that_it_imports_keep_to_the_syntax_of_gpu_images():
    command = [sys.executable, "-c", RBM_ALONE]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    paths = {*map(Path, imported.splitlines()), *ROOT.glob("atrbm/rbm/**/*.py")}
    for path in paths:
        ast.parse(path.read_bytes(), feature_version=(3, 12))
    # Ruff must know them, or it would accept annotations that only lazy evaluation allows.
    outside = ",".join(sorted(path.stem for path in paths if "rbm" not in path.parts[-3:]))
    assert PROJECT["tool"]["ruff"]["per-file-target-version"][f"atrbm/{{{outside}}}.py"] == "py312"
