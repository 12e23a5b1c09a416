"""Parameters are found and checked, however their annotations are written."""

import sys
from types import ModuleType

import pytest

import atrbm
from atrbm.data import simulate

VARIANT = """
from typing import TYPE_CHECKING, ClassVar, Literal

import atrbm

if TYPE_CHECKING:
    from absent import Tensor

type Side = Literal["left", "right"]


class Mixin:
    depth: int = 1


class V(Mixin, atrbm.AtRBM):
    opposite: V
    twin: V | None = None
    prior: Tensor | None = None
    remark: "any words" = None
    known: ClassVar[list[V]] = []
    gain: float = 5.0
    quoted: "float" = 1.0
    mode: Literal["soft", "hard"] = "soft"
    side: Side = "left"


class WithInit(atrbm.AtRBM):
    def __init__(self, prior: Tensor | None = None, *, gain: float = 1, **parameters):
        super().__init__(**parameters)
        self.prior, self.gain = prior, gain
"""


@pytest.fixture(params=["", "from __future__ import annotations\n"], ids=["lazy", "future"])
def source(request):
    return request.param + VARIANT


@pytest.fixture(params=["cell", "file"])
def name(request, source, tmp_path, monkeypatch):
    """From a class's name to what `make_model` takes for it."""
    if request.param == "file":
        (tmp_path / "mine.py").write_text(source)
        return lambda name: f"{tmp_path}/mine.py:{name}"
    cell = ModuleType("cell")
    monkeypatch.setitem(sys.modules, "cell", cell)
    exec(source, vars(cell))
    return lambda name: getattr(cell, name)


def test_names_that_are_not_yet_or_never_defined_do_no_harm(name):
    given = {"twin": None, "prior": 3, "remark": 1, "gain": 2, "mode": "hard", "side": "right"}
    model = atrbm.make_model(name("V")).updated(given)
    assert {key: getattr(model, key) for key in given} == given
    data = simulate(users=6, items=200, mean_ratings=80)
    table = atrbm.compare(data, ["AtRBM", model, name("WithInit")], n_runs=1, jobs=1).table
    assert table.algorithm[2] == "WithInit(prior=None, gain=1)"
    assert table.precision.nunique() == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"gain": "high"}, "gain must be a number, not 'high'"),
        ({"quoted": "high"}, "quoted must be a number"),
        ({"depth": 1.5}, "depth must be a whole number"),
        ({"mode": "firm"}, "choose from soft, hard"),
        ({"side": "up"}, "side must be one of 'left', 'right'"),
        ({"opposite": None}, "unknown parameter 'opposite'"),
        ({"known": []}, "unknown parameter 'known'"),
    ],
)
def test_the_other_parameters_are_still_checked(name, change, message):
    with pytest.raises(atrbm.AtrbmError, match=message):
        atrbm.make_model(name("V")).updated(change)
    with pytest.raises(atrbm.AtrbmError, match=message):
        atrbm.tuned(name("V"), **{key: [value, value] for key, value in change.items()})
