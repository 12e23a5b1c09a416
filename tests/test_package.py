"""The package as a newcomer meets it: its names, docstrings and worked examples."""

import ast
import doctest
import importlib
import inspect
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import atrbm

PACKAGE = Path(atrbm.__file__).parent
SOURCES = {path: path.read_text(encoding="utf-8") for path in sorted(PACKAGE.rglob("*.py"))}
PUBLIC = [
    *atrbm.__all__,
    "rbm.fit_many",
    "experiments.experiment.Experiment",
    "experiments.summary.summarise",
    "search.recommend.recommend",
    "report.panel.Panel",
    "report.comparison.Comparison",
]


@pytest.mark.parametrize(
    "path", [path for path, text in SOURCES.items() if ">>> " in text], ids=lambda path: path.stem
)
def test_worked_examples(path):
    name = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
    failed, attempted = doctest.testmod(importlib.import_module(name))
    assert attempted and not failed


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_and_its_methods_describe_each_parameter(name):
    thing = atrbm
    for part in name.split("."):
        thing = getattr(thing, part)
    things = [thing]
    if inspect.isclass(thing):
        methods = inspect.getmembers(thing, lambda one: inspect.isroutine(one) and callable(one))
        things += [
            f
            for name, f in methods
            if name[0] != "_" and "atrbm" in str(getattr(f, "__module__", ""))
        ]
    for one in things:
        words = set(re.findall(r"\w+", inspect.getdoc(one) or ""))
        is_error = inspect.isclass(one) and issubclass(one, Exception)
        parameters = set() if is_error else set(inspect.signature(one).parameters)
        assert words and parameters - {"self", "parameters"} - words == set(), one


def test_the_docstring_of_settings_names_each_one():
    assert set(atrbm.Settings.__annotations__) <= set(re.findall(r"\w+", atrbm.Settings.__doc__))


def test_a_class_name_has_one_meaning():
    nodes = [node for text in SOURCES.values() for node in ast.parse(text).body]
    counts = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in counts.items() if count > 1] == []


@pytest.mark.slow
def test_one_import_reaches_the_documented_names():
    code = (
        "import atrbm; atrbm.report.panel.Panel, atrbm.Diverged, atrbm.search.recommend.recommend"
    )
    code += "; assert not hasattr(atrbm, 'nothing') and not hasattr(atrbm.report, 'nothing')"
    subprocess.run([sys.executable, "-c", code], check=True)
